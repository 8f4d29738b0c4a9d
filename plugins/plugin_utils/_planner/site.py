"""The plan for `site.yml`: from whatever state the cluster is in to what the inventory says."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._kube.labels import differs
from .._problems import Problems, some
from .._settings.options import OPTIONS
from .addons import (
    agents_need_foundation,
    await_addons,
    await_foundation,
    has_addon_work,
    lacks_foundation,
    prepare_removals,
)
from .credentials import settle_credentials
from .leaving import remove_dead, remove_living, replace_next
from .orders import Order, has_node_object, join_for, make_blueprint, order_for
from .preflight import preflight
from .review import leaving_names
from .rolling import roll_agents, roll_servers
from .situation import Host, Situation
from .starting import choose_founder, cold_start
from .steps import Plan
from .versions import wanted_version

_CRITICAL = [name for name, option in OPTIONS.items() if option.critical and name != "flannel-backend"]


def plan_site(situation: Situation, problems: Problems) -> Plan:
    plan = Plan(situation, make_blueprint(situation, settle_credentials(situation, problems)))
    if situation.view:
        _maintain(plan, problems)
    elif situation.members:
        cold_start(plan, problems)
    else:
        _build(plan, problems)
    preflight(situation, plan.orders, problems)
    problems.refuse_if_any("No node was changed")
    plan.left_undone += [
        f"{host.name} was left as it is: {host.silence}" for host in situation.declared if host.silence
    ]
    return plan


def _build(plan: Plan, problems: Problems) -> None:
    situation = plan.situation
    founder = choose_founder(situation)
    hosts = _servers(situation.workable) if lacks_foundation(plan) else situation.workable
    orders = _orders(plan, hosts, [founder], problems)
    problems.refuse_if_any("No node was changed")
    joiners = [host for host in hosts if host is not founder]
    plan.stage(orders)
    plan.apply("Found the cluster on", {founder.name: orders[founder.name]})
    plan.look_again(founder)
    first_api = founder
    if not founder.node.runs_api:
        first_api = next(host for host in joiners if host.node.runs_api)
        joiners.remove(first_api)
        plan.apply("Join", {first_api.name: orders[first_api.name]})
    plan.control = first_api
    plan.lock()
    _join(plan, joiners, orders)
    # Now that it has peers and the CA is known, the founder becomes a server like any other.
    join = join_for(situation, founder, [host for host in situation.workable if host.node.is_server])
    plan.apply("Settle", {founder.name: Order(orders[founder.name].version, join)})
    remove_dead(plan)
    _finish(plan, orders)


def _maintain(plan: Plan, problems: Problems) -> None:
    situation = plan.situation
    plan.control = situation.require_control()
    hosts = [host for host in situation.workable if host.name not in situation.request.replace]
    staying = [host for host in situation.members if not host.is_surplus and host.name not in situation.request.replace]
    joining = [host for host in hosts if host.node.is_server and not host.is_member]
    # Unreachable servers stay valid targets, so that no file changes while one is away.
    targets = [
        *sorted(staying or situation.members, key=lambda host: not host.facts.cluster),
        *situation.silent_servers,
    ]
    orders = _postpone_unsafe(plan, _orders(plan, hosts, targets, problems))
    settled = _orders_once_joined(plan, orders, [*staying, *situation.silent_servers, *joining]) if joining else {}
    if not (any(order.is_needed for order in orders.values()) or _has_other_work(plan) or has_addon_work(situation)):
        _report_not_ready(plan)
        return

    needed = [host for host in hosts if host.name in orders and orders[host.name].is_needed]
    fresh = [host for host in needed if not host.is_member]
    down = [host for host in needed if host.is_member and not host.facts.is_running]
    running = [host for host in needed if host.is_member and host.facts.is_running]
    rolled = [host for host in running if orders[host.name].restart]
    plan.lock()
    plan.stage(orders)
    prepare_removals(plan)
    plan.apply("Update files on", {host.name: orders[host.name] for host in running if host not in rolled})
    advice = _snapshot(plan, [orders[host.name] for host in _servers(needed)])
    _start(plan, _servers(down), orders)
    remove_dead(plan)
    _clear_stale_records(plan, fresh)
    # A new server must agree with the running ones; where it can, it joins first and so adds to the quorum.
    early = _servers(fresh) if _servers(rolled) else fresh
    if any(map(_would_refuse_a_joiner, _servers(rolled))):
        early = []
    _join(plan, early, orders)
    roll_servers(plan, _servers(rolled), orders, advice)
    _join(plan, [host for host in fresh if host not in early], orders)
    _start(plan, _agents(down), orders)
    roll_agents(plan, _agents(rolled), orders)
    plan.apply("Settle", settled)
    if plan.control.is_surplus or plan.control.name in situation.request.replace:
        plan.control = next((host for host in joining if host.node.runs_api), plan.control)
    if not (remove_living(plan) or replace_next(plan)):
        _finish(plan, orders)


def _orders(plan: Plan, hosts: Sequence[Host], targets: Sequence[Host], problems: Problems) -> dict[str, Order]:
    situation = plan.situation
    orders = {}
    for host in hosts:
        with problems.catching(host.name):
            join = join_for(situation, host, targets)
            if "cluster-init" in join and host.is_member and len(_etcd_members(situation)) > 1:
                join = join_for(situation, host, situation.servers)
            orders[host.name] = order_for(situation, plan.blueprint, host, wanted_version(situation, host), join)
    return orders


def _etcd_members(situation: Situation) -> list[Host]:
    """Those that the cluster still lists, wiped ones included."""
    return [host for host in situation.servers if (node := situation.node_of(host)) and node.runs_etcd]


def _orders_once_joined(plan: Plan, orders: Mapping[str, Order], servers: Sequence[Host]) -> dict[str, Order]:
    """A lone server gives up cluster-init as soon as it has a peer."""
    situation = plan.situation
    return {
        name: Order(order.version, join_for(situation, situation.hosts[name], servers))
        for name, order in orders.items()
        if "cluster-init" in order.join
    }


def _postpone_unsafe(plan: Plan, orders: dict[str, Order]) -> dict[str, Order]:
    """No server is disturbed while another is unaccounted for, and no kubelet gets ahead of a server."""
    situation = plan.situation
    postponed = {}
    for host in _servers(situation.workable):
        if situation.silent_servers and host.name in orders and host.facts.is_running and orders[host.name].restart:
            postponed[host.name] = f"{some(h.name for h in situation.silent_servers)} did not answer"
    missing = [host.name for host in situation.silent_servers if (node := situation.node_of(host)) and not node.ready]
    for host in _servers(situation.workable) if missing and situation.datastore == "etcd" else ():
        if host.name in orders and host.node.runs_etcd and not host.is_member:
            postponed[host.name] = f"etcd takes no new member while {some(missing)} is away"
    stuck = [h for h in situation.servers if h.name not in orders or h.name in postponed]
    versions = [(node.version if (node := situation.node_of(host)) else None, host) for host in stuck]
    for host in _agents(situation.workable):
        order = orders.get(host.name)
        behind = [server.name for version, server in versions if order and version not in (None, str(order.version))]
        if order and behind and situation.settings.version and (order.upgrade or not host.is_member):
            postponed[host.name] = f"{some(behind)} must be upgraded first"
    plan.left_undone += [f"{name} was left as it is: {reason}." for name, reason in postponed.items()]
    return {name: order for name, order in orders.items() if name not in postponed}


def _has_other_work(plan: Plan) -> bool:
    situation = plan.situation
    is_proven = situation.view is not None and situation.view.proven and not situation.request.has_changed
    return bool(not is_proven or leaving_names(situation) or situation.request.replace or _mislabelled(plan, {}))


def _snapshot(plan: Plan, server_orders: Sequence[Order]) -> str:
    """Before servers are upgraded. Returns what to tell the user if one does not come back."""
    situation = plan.situation
    version = next((order.version for order in server_orders if order.upgrade), None)
    keeper = next((host for host in situation.members if host.facts.datastore and host.facts.is_running), None)
    if version is None or keeper is None:
        return ""
    name = f"before-{str(version).replace('+', '-')}"
    plan.add("snapshot", f"Take the snapshot {name}", [keeper], name=name)
    return f"The snapshot {name}, in {keeper.node.data_dir}/server/db/snapshots on {keeper.name}, has the old state."


def _start(plan: Plan, hosts: Sequence[Host], orders: Mapping[str, Order]) -> None:
    plan.apply("Start", {host.name: orders[host.name] for host in hosts})
    plan.await_nodes(hosts, orders, ready=False)


def _clear_stale_records(plan: Plan, fresh: Sequence[Host]) -> None:
    """A wiped node is refused for its old password, and a wiped server for its old etcd member."""
    stale = []
    for host in fresh:
        node = plan.situation.node_of(host)
        if node and node.runs_etcd:
            plan.spare(node.name)
            plan.forget([node.name], "Clear the stale etcd member")
        # One that an earlier run has started, and that has no Node in its way, may get in at any moment.
        elif not host.facts.has_password and (node or not host.facts.restart_pending):
            stale.append(host.node.name)
    plan.forget(stale, "Clear any stale record of")


def _would_refuse_a_joiner(server: Host) -> bool:
    """Until it has restarted with its new files."""
    live, wanted = server.facts.config, server.node.config
    is_unready = server.facts.datastore == "sqlite" or server.facts.restart_pending or "agent-token-file" not in live
    return is_unready or any(live.get(key) != wanted.get(key) for key in _CRITICAL)


def _join(plan: Plan, hosts: Sequence[Host], orders: Mapping[str, Order]) -> None:
    """etcd takes one new member at a time. Agents need not wait for that, and go with the first."""
    servers, agents = _servers(hosts), _agents(hosts)
    if agents and agents_need_foundation(plan):
        _join(plan, servers, orders)
        await_foundation(plan)
        servers = []
    batches = [[*servers[:1], *agents], *([server] for server in servers[1:])]
    for batch in batches:
        plan.apply("Join", {host.name: orders[host.name] for host in batch})
        plan.await_nodes(_servers(batch), orders, ready=False)
    plan.await_nodes(agents, orders, ready=False)


def _finish(plan: Plan, orders: Mapping[str, Order]) -> None:
    situation = plan.situation
    settings = situation.settings
    plan.label(_mislabelled(plan, orders))
    if settings.flannel.backend == "routed" and situation.request.has_provider:
        plan.look_again(plan.api_server)
        plan.add("machines", "Route each node's pod range to it")
    await_foundation(plan)
    if settings.operations.proof and plan.has_pod_network and not lacks_foundation(plan):
        # A node that this run cannot reach or may not touch counts only while the cluster sees it well.
        plan.prove([h for h in situation.declared if h.name in orders or ((n := situation.node_of(h)) and n.ready)])
    await_addons(plan)
    plan.look_again(plan.api_server)


def _mislabelled(plan: Plan, orders: Mapping[str, Order]) -> list[Host]:
    def is_mislabelled(host: Host) -> bool:
        node = plan.situation.node_of(host)
        if node is None or not host.is_member:
            return host.name in orders
        return node.cordoned_by_us or differs(vars(node), host.node.labels, [str(taint) for taint in host.node.taints])

    return [host for host in plan.situation.workable if has_node_object(host) and is_mislabelled(host)]


def _report_not_ready(plan: Plan) -> None:
    for host in plan.situation.workable if plan.has_pod_network else ():
        if (node := plan.situation.node_of(host)) and not node.ready:
            plan.left_undone.append(f"{host.name} is not Ready ({node.reason}). The heal playbook restarts such nodes.")


def _servers(hosts: Sequence[Host]) -> list[Host]:
    return [host for host in hosts if host.node.is_server]


def _agents(hosts: Sequence[Host]) -> list[Host]:
    return [host for host in hosts if not host.node.is_server]
