"""node-problem-detector, which turns kernel faults into node conditions and events."""

from __future__ import annotations

from .. import _input as parse
from .declaration import Addon, Content, choice
from .sources import Source

# The chart also watches Docker's journal, which a node with containerd does not have.
_MONITORS = ["/config/kernel-monitor.json", "/config/readonly-monitor.json"]

PROBLEM_DETECTOR = Addon(
    name="node-problem-detector",
    is_on=lambda choices: choices.get("k3s_node_problem_detector_enabled"),
    switch="k3s_node_problem_detector_enabled is true",
    content=lambda context: Content({"settings": {"log_monitors": _MONITORS}, "tolerations": [{"operator": "Exists"}]}),
    variables=(
        choice("k3s_node_problem_detector_enabled", parse.boolean, "Reports kernel faults as node conditions."),
    ),
    source=Source("oci://ghcr.io/deliveryhero/helm-charts/node-problem-detector", "2.4.1"),
)
