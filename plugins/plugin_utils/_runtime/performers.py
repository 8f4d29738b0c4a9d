"""Carries out each kind of step, on the host that the task runs on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._facts import Sighting
from .._planner.assets import Asset
from .._planner.packages import wanted_services
from .._planner.situation import Host
from .._planner.steps import Step
from .._problems import Refused
from .._render.addresses import https_url
from .._render.blueprint import Blueprint, binary_path
from .._render.changes import FileChange, file_changes
from .._render.redact import PLACEHOLDER, Redactor
from .._settings.export import secret_values
from .._settings.ranges import arguments_of
from . import addons, maintenance
from .action import Action, Result, failure_text
from .locking import control
from .machines import provide_machines
from .probing import probe_host
from .survey import Progress

KUBELET_HEALTH_PORT = 10248


def perform_step(action: Action, step: Step) -> Result:
    if action.check_mode and step.kind not in ("apply", "wipe"):
        return {"changed": step.kind not in ("lock", "probe", "prove") and not _only_waits(step)}
    if step.kind == "machines":
        return {"changed": provide_machines(action, **step.arguments)["changed"]}
    host = replace(action.store.get(Host, action.host), sighting=action.store.find(Sighting, action.host))
    with action.heartbeat(step.title if len(step.hosts) == 1 else f"{step.title} ({host.name})"):
        return PERFORMERS[step.kind](action, step, host)


def _only_waits(step: Step) -> bool:
    return step.arguments.get("operation") in ("spare", "await")


def _stage(action: Action, step: Step, host: Host) -> Result:
    order = step.orders[host.name]
    action.require(
        "node_stage",
        assets=[_deliver(action, asset) for asset in order.assets],
        binary=binary_path(host.node),
        version=str(order.version),
        packages=list(order.packages),
        environment=[f"{name}={value}" for name, value in host.node.environment.items() if name.endswith("_PROXY")],
    )
    return {"changed": True}


def _deliver(action: Action, asset: Asset) -> dict[str, Any]:
    source = asset.source
    if asset.is_local:
        shell = action._connection._shell
        source = shell.join_path(shell.tmpdir or action._make_tmp_path(), asset.name)
        action._transfer_file(asset.source, source)
    details = {"sha256": asset.sha256, "checksums": asset.checksums, "is_binary": asset.is_binary}
    return {"name": asset.name, "source": source, **details}


def _apply(action: Action, step: Step, host: Host) -> Result:
    blueprint, order, node = action.store.get(Blueprint), step.orders[host.name], host.node
    files = blueprint.files(node, host.facts, order.version, order.join)
    credentials = blueprint.credentials
    redact = Redactor({*secret_values(blueprint.settings), credentials.token, credentials.agent_token})
    diff = [_shown(change, redact) for change in file_changes(files, host.facts)] if action._task.diff else []
    if not action.check_mode:
        has_kubelet = (node.runs_api or not node.is_server) and not node.config.get("disable-agent")
        result = action.call(
            "node_apply",
            files=[{"path": file.path, "content": file.content, "mode": file.mode} for file in files],
            assets=[{"name": asset.name, "path": asset.path, "mode": asset.mode} for asset in order.assets],
            binary=binary_path(node),
            version=str(order.version),
            restart=order.restart,
            roll_back=order.roll_back,
            enabled=node.unit.enabled,
            services=wanted_services(node),
            kubelet_port=arguments_of(node.config, "kubelet-arg").get("healthz-port", KUBELET_HEALTH_PORT)
            if has_kubelet
            else 0,
            timeout=blueprint.settings.operations.start_timeout,
            secrets=redact.secrets,
        )
        if result.get("failed"):
            raise Refused(redact(f"{failure_text(result)}\n{step.arguments['advice']}".strip()))
        _remember_files(action, host, {file.path: {"content": file.content, "mode": file.mode} for file in files})
    return {"changed": True, "restarted": order.restart, **({"diff": diff} if diff else {})}


def _remember_files(action: Action, host: Host, files: dict[str, dict[str, Any]]) -> None:
    """So that a later step's diff starts from here."""
    if host.sighting:
        action.store.put(replace(host.sighting, facts=replace(host.facts, files=files)), host.name)


def _shown(change: FileChange, redact: Redactor) -> dict[str, str]:
    def show(content: str | None) -> str:
        return "" if content is None else f"{PLACEHOLDER}\n" if change.secret else redact(content)

    before, after = show(change.before), show(change.after)
    if before == after:
        after += "# a secret or the file's mode changes\n"
    return {"before_header": change.path, "after_header": change.path, "before": before, "after": after}


def _probe(action: Action, step: Step, host: Host) -> Result:
    probe_host(action, host)
    sighting, blueprint = action.store.get(Sighting, host.name), action.store.get(Blueprint)
    if sighting.facts is None:
        raise Refused(str(sighting.silence))
    credentials = replace(blueprint.credentials, ca_hash=sighting.facts.ca_hash)
    action.store.put(replace(blueprint, credentials=credentials))
    return {}


def _prove(action: Action, step: Step, host: Host) -> Result:
    result = action.require("cluster_proof", binary=binary_path(host.node), **step.arguments)
    progress = Progress.load(action.store)
    checks = "a Service and DNS" if step.arguments["domain"] else "a Service"
    progress.proof = f"{result['nodes']} nodes Ready, {result['pairs']} pod-to-pod paths, {checks}"
    action.store.put(progress)
    return {"proof": progress.proof}


def _snapshot(action: Action, step: Step, host: Host) -> Result:
    node, port = host.node, action.store.get(Blueprint).settings.network.api_port
    api_url = https_url(node.config.get("bind-address", "127.0.0.1"), port)
    return action.require(
        "node_snapshot", binary=binary_path(node), data_dir=node.data_dir, api_url=api_url, **step.arguments
    )


def _remove(action: Action, host: Host, state: str) -> Result:
    return action.require("node_reset", state=state, binary=binary_path(host.node), data_dir=host.node.data_dir)


PERFORMERS: dict[str, Callable[[Action, Step, Host], Result]] = {
    "stage": _stage,
    "apply": _apply,
    "probe": _probe,
    "prove": _prove,
    "snapshot": _snapshot,
    "lock": lambda action, step, host: control(action, "lock"),
    "control": lambda action, step, host: control(action, **step.arguments),
    "stop": lambda action, step, host: _remove(action, host, "stopped" if step.arguments["at_once"] else "leaving"),
    "wipe": lambda action, step, host: _remove(action, host, "absent"),
    **addons.PERFORMERS,
    **maintenance.PERFORMERS,
}
