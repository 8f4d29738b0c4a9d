"""The operations of the cluster_control module. Each returns whether it changed anything."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .api import Api
from .drain import drain, uncordon
from .healing import watch_recovery
from .labels import reconcile
from .ledger import release_lock, take_lock
from .members import await_nodes, await_spare, forget

Options = Mapping[str, Any]


def control(options: Options) -> dict[str, Any]:
    api = Api()
    if options["operation"] == "unlock":
        return {"changed": release_lock(api, options["holder"], options["proven"])}
    # Every operation renews the lock, and so also finds out if this run has lost it.
    take_lock(api, options["holder"], options["lock_seconds"], options["take_over_from"])
    if options["operation"] == "watch":
        return {"changed": True, "ailing": watch_recovery(api, options["wanted"], options["timeout"])}
    return {"changed": OPERATIONS[options["operation"]](api, options)}


def _spare(api: Api, options: Options) -> bool:
    for name in options["nodes"]:
        await_spare(api, name, options["timeout"])
    return False


def _drain(api: Api, options: Options) -> bool:
    for name in options["nodes"]:
        drain(api, name, options["timeout"], options["for_good"], options["grace_period"])
    return True


def _await(api: Api, options: Options) -> bool:
    await_nodes(api, options["nodes"], options["timeout"], options["ready"], options["versions"])
    return sum(uncordon(api, name) for name in options["nodes"]) > 0


def _label(api: Api, options: Options) -> bool:
    return sum(reconcile(api, name, **wanted) + uncordon(api, name) for name, wanted in options["wanted"].items()) > 0


OPERATIONS: dict[str, Callable[[Api, Options], bool]] = {
    "lock": lambda api, options: False,
    "spare": _spare,
    "drain": _drain,
    "await": _await,
    "label": _label,
    "forget": lambda api, options: forget(api, options["nodes"], options["timeout"]),
}
