"""What `status.yml` reports: plain data first, and a table made from it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from .._planner.addons import addon_states
from .._planner.certificates import days_left
from .._planner.manifests import with_settled_manifests
from .._planner.orders import Order
from .._planner.review import held_settings, orphans, review
from .._planner.site import plan_site
from .._planner.situation import Host, Situation
from .._planner.steps import Plan
from .._planner.unfinished import refuse_during_reencryption, refuse_during_restore
from .._probe.cluster_view import NodeView
from .._problems import Problems

FORMAT = 1
FORMATS = ("table", "json")
_COLUMNS = {
    "NODE": "name",
    "ROLE": "role",
    "ADDRESS": "address",
    "MACHINE": "machine",
    "VERSION": "version",
    "READY": "ready",
    "ETCD": "etcd",
    "CERT DAYS": "certificate_days",
    "LAST SNAPSHOT": "last_snapshot",
    "PENDING": "pending",
}


def cluster_status(situation: Situation) -> dict[str, Any]:
    plan, obstacles = _rehearse_site(situation)
    view = situation.view
    orders = plan.orders if plan else {}
    nodes = [_declared(situation, host, orders.get(host.name)) for host in situation.hosts.values() if host.in_play]
    strangers = [] if situation.is_limited else situation.undeclared_nodes
    nodes += [_stranger(node, node.name in orphans(situation)) for node in strangers]
    return {
        "format": FORMAT,
        "cluster": situation.settings.cluster_id,
        "api_answers": view is not None,
        "datastore": situation.datastore,
        "locked_by": view.holder if view else None,
        "nodes": nodes,
        "addons": [asdict(addon) for addon in addon_states(situation)],
        "pending_steps": [step.title for step in plan.steps if step.kind not in ("lock", "probe")] if plan else [],
        "obstacles": obstacles,
    }


def as_table(status: Mapping[str, Any]) -> str:
    rows = [[_cell(node[key]) for key in _COLUMNS.values()] for node in status["nodes"]]
    api = "the API answers" if status["api_answers"] else "no API answers"
    lines = [f"Cluster {status['cluster']} on {status['datastore']}: {api}.", "", *_aligned([list(_COLUMNS), *rows])]
    if addons := [[_cell(addon[key]) for key in ("name", "version", "state", "detail")] for addon in status["addons"]]:
        lines += ["", *_aligned([["ADD-ON", "VERSION", "STATE", "DETAIL"], *addons])]
    lines.append("")
    lines += [f"{node['name']}: {node['trouble']}" for node in status["nodes"] if node["trouble"]]
    lines += [f"A run holds the cluster: {status['locked_by']}."] if status["locked_by"] else []
    lines += [f"site.yml would refuse: {obstacle}" for obstacle in status["obstacles"]]
    if steps := len(status["pending_steps"]):
        lines.append(f"site.yml has {steps} step{'s' * (steps != 1)} to take; --check --diff shows what.")
    elif not status["obstacles"]:
        lines.append("site.yml has nothing to change on the nodes.")
    return "\n".join(lines)


def _rehearse_site(situation: Situation) -> tuple[Plan | None, list[str]]:
    rehearsal, problems = replace(situation, request=replace(situation.request, check=True)), Problems()
    with problems.catching():
        refuse_during_restore(rehearsal)
        refuse_during_reencryption(rehearsal)
        held_settings(rehearsal, problems)
        rehearsal = replace(rehearsal, settings=with_settled_manifests(rehearsal, {}, problems))
        review(rehearsal, problems)
        if not problems.errors:
            return plan_site(rehearsal, Problems()), []
    return None, problems.errors


def _declared(situation: Situation, host: Host, order: Order | None) -> dict[str, Any]:
    node, facts = situation.node_of(host), host.facts
    snapshot = datetime.fromtimestamp(facts.last_snapshot, UTC) if facts.last_snapshot else None
    is_ailing = node is not None and not node.ready
    return {
        "name": host.name,
        "role": host.node.role,
        "address": situation.address_of(host) or (next(iter(node.addresses), None) if node else None),
        "machine": "silent" if host.silence and host.state == "running" else host.state,
        "version": (node and node.version) or (facts.version and str(facts.version)),
        "ready": node.ready if node else None,
        "etcd": _membership(node) or ("unknown" if facts.datastore == "etcd" else None),
        "certificate_days": days_left(host),
        "last_snapshot": snapshot and f"{snapshot:%Y-%m-%dT%H:%MZ}",
        "pending": _pending(host, order),
        "trouble": host.silence or facts.api_error or (node.reason if node and is_ailing else None),
    }


def _stranger(node: NodeView, is_leaving: bool) -> dict[str, Any]:
    return dict.fromkeys(_COLUMNS.values()) | {
        "name": node.name,
        "role": "server" if node.runs_api or node.runs_etcd else "agent",
        "address": next(iter(node.addresses), None),
        "machine": "undeclared",
        "version": node.version,
        "ready": node.ready,
        "etcd": _membership(node),
        "pending": "remove" if is_leaving else None,
        "trouble": None if node.ready else node.reason,
    }


def _membership(node: NodeView | None) -> str | None:
    return None if node is None or not node.runs_etcd else "voter" if node.votes else "not voting"


def _pending(host: Host, order: Order | None) -> str | None:
    if host.is_surplus or host.state == "planned":
        return "remove" if host.is_surplus else "create"
    if order is None or not order.is_needed:
        return None
    if not host.is_member:
        return "join"
    if order.upgrade:
        return f"upgrade to {order.version}"
    return "start" if not host.facts.is_running else "restart" if order.restart else "update files"


def _cell(value: Any) -> str:
    return "-" if value in (None, "") else ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows)
