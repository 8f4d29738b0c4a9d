"""Orders that have to wait for a later run."""

from __future__ import annotations

from collections.abc import Mapping

from .._problems import some
from .orders import Order
from .situation import Situation, agents_among, servers_among
from .steps import Plan


def postpone_unsafe(plan: Plan, orders: Mapping[str, Order]) -> dict[str, Order]:
    """The orders that can be carried out now. The others are reported as left undone."""
    postponed = _servers_to_wait(plan.situation, orders)
    postponed |= _agents_to_wait(plan.situation, {name: orders[name] for name in orders if name not in postponed})
    plan.left_undone += [f"{name} was left as it is: {reason}." for name, reason in postponed.items()]
    return {name: order for name, order in orders.items() if name not in postponed}


def _servers_to_wait(situation: Situation, orders: Mapping[str, Order]) -> dict[str, str]:
    """No server is disturbed while another is unaccounted for."""
    silent = situation.silent_servers
    missing = [host.name for host in silent if (node := situation.node_of(host)) and not node.ready]
    reasons = {}
    for host in servers_among(situation.workable):
        if host.name not in orders:
            continue
        if missing and situation.datastore == "etcd" and host.node.runs_etcd and not host.is_member:
            reasons[host.name] = f"etcd takes no new member while {some(missing)} is away"
        elif silent and host.facts.is_running and orders[host.name].restart:
            reasons[host.name] = f"{some(other.name for other in silent)} did not answer"
    return reasons


def _agents_to_wait(situation: Situation, orders: Mapping[str, Order]) -> dict[str, str]:
    """No kubelet gets ahead of a server that this run leaves as it is."""
    left = (host for host in situation.servers if host.name not in orders)
    versions = {host.name: node.version for host in left if (node := situation.node_of(host)) and node.version}
    reasons = {}
    for host in agents_among(situation.workable) if situation.settings.version else ():
        order = orders.get(host.name)
        if order is None or (host.is_member and not order.upgrade):
            continue
        if behind := [name for name, version in versions.items() if version != str(order.version)]:
            reasons[host.name] = f"{some(behind)} must be upgraded first"
    return reasons
