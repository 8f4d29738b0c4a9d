"""Takes nodes out of the cluster: drain, quorum check, etcd member and Node, then the machine."""

from __future__ import annotations

from collections.abc import Sequence

from .._problems import Refused, some
from .review import leaving_names, orphans
from .situation import Host, Situation
from .steps import Plan


def remove_dead(plan: Plan) -> None:
    """Before anything joins: etcd takes no new member while an old one is missing."""
    situation = plan.situation
    for name in orphans(situation) if leaving_names(situation) else ():
        if situation.view and situation.view.nodes[name].runs_etcd:
            plan.spare(name)
        plan.forget([name])
    dead = [host for host in _leaving(situation) if not _is_alive(situation, host)]
    retire(plan, dead)
    _dispose_of(plan, dead)


def remove_living(plan: Plan) -> bool:
    """After their successors have joined. Another round follows, for the files that still name them."""
    living = [host for host in _leaving(plan.situation) if _is_alive(plan.situation, host)]
    retire(plan, living)
    _dispose_of(plan, living)
    plan.again = bool(_leaving(plan.situation))
    return plan.again


def replace_next(plan: Plan) -> bool:
    """One server, or one batch of agents. The next round joins the new machines before it replaces more."""
    situation = plan.situation
    hosts = [host for host in situation.declared if host.name in situation.request.replace]
    if not hosts:
        return False
    if situation.is_limited or situation.silent_servers:
        raise Refused("No machine is replaced under --limit, or while another server does not answer.")
    servers = sorted((host for host in hosts if host.node.is_server), key=lambda host: _is_alive(situation, host))
    batch = servers[:1] or hosts[: situation.settings.operations.agent_batch]
    retire(plan, batch)
    names = [host.name for host in batch]
    plan.add("machines", f"Replace the machine of {some(names)}", replace=names)
    plan.again = True
    return True


def retire(plan: Plan, hosts: Sequence[Host]) -> None:
    situation = plan.situation
    members = sum(node.runs_etcd for node in situation.view.nodes.values()) if situation.view else 0
    members += sum(
        host.node.runs_etcd and not situation.node_of(host) for host in situation.workable if host.name in plan.orders
    )
    agents = [host for host in hosts if not host.node.is_server]
    plan.drain([host.node.name for host in agents if _is_alive(situation, host)], for_good=True)
    _stop(plan, agents, at_once=True)
    plan.forget([host.node.name for host in agents] if situation.view else [])
    for host in (host for host in hosts if host.node.is_server):
        node = situation.node_of(host)
        if host is plan.control:
            plan.control = _another_control(situation, hosts)
        plan.drain([host.node.name] if _is_alive(situation, host) else [], for_good=True)
        if node and node.runs_etcd:
            plan.spare(node.name)
        # The second of two members has to vote for its own removal.
        _stop(plan, [host], at_once=not (node and node.runs_etcd and members == 2))
        plan.forget([host.node.name] if situation.view else [])
        members -= bool(node and node.runs_etcd)


def _leaving(situation: Situation) -> list[Host]:
    return [situation.hosts[name] for name in leaving_names(situation) if name in situation.hosts]


def _is_alive(situation: Situation, host: Host) -> bool:
    node = situation.node_of(host)
    return node is not None and (host.facts.is_running if host.is_seen else node.ready)


def _another_control(situation: Situation, leaving: Sequence[Host]) -> Host:
    for host in situation.answering:
        if host not in leaving and not host.is_surplus:
            return host
    raise Refused(f"{some(host.name for host in leaving)} cannot leave: no other server would hold the cluster.")


def _stop(plan: Plan, hosts: Sequence[Host], at_once: bool) -> None:
    if present := [host for host in hosts if host.facts.version]:
        plan.add("stop", f"Stop k3s on {some(host.name for host in present)}", present, at_once=at_once)


def _dispose_of(plan: Plan, hosts: Sequence[Host]) -> None:
    names = [host.name for host in hosts]
    if plan.situation.request.has_provider and names:
        plan.add("machines", f"Delete the machine of {some(names)}", remove=names)
    elif present := [host for host in hosts if host.is_seen]:
        plan.add("wipe", f"Remove k3s from {some(host.name for host in present)}", present)
