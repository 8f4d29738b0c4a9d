"""The plan for `restore.yml`: one server gets the datastore, and every other node joins it anew."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._artifacts.backup import Origin
from .._probe.cluster_view import ClusterView
from .._probe.facts import NodeFacts, Sighting
from .._problems import Problems, Refused, bulleted, did_you_mean, some
from .._render.blueprint import Credentials
from .._settings.live import hold_live_values
from .._settings.model import Settings
from .._settings.version import Version
from .adoption import fitted_settings
from .backup import origin_of, snapshot_folder
from .blank import empty_plan
from .credentials import first_password
from .leaving import retire
from .orders import Order, make_blueprint, order_for
from .preflight import preflight
from .review import review
from .site import plan_site
from .situation import Host, Situation, require_confirmation
from .steps import Plan
from .unfinished import restoring_server

LEAST_RESET_SECONDS = 600
# k3s-io/k3s#12844: the network policy controller trusts the restored Node's old address.
CRASH_AT_A_NEW_ADDRESS = ((Version(1, 32, 6), Version(1, 32, 9)), (Version(1, 33, 2), Version(1, 33, 5)))


def admit_restore(situation: Situation, problems: Problems) -> Settings:
    """All that can be known before a machine is made or a node stopped. Returns the settings to restore with."""
    _check_request(situation)
    origin = _origin(situation)
    settings = hold_live_values(fitted_settings(situation, problems), origin.config, origin.flannel, problems)
    _check_fit(situation, origin, problems)
    if not problems.errors:
        review(_as_restored(situation, origin), problems)
    problems.refuse_if_any("The inventory does not fit the data to restore, and nothing was changed")
    _check_servers_accounted_for(situation)
    require_confirmation(_deed(situation, origin), settings.cluster_id, situation.request)
    return settings


def plan_restore(situation: Situation, problems: Problems) -> Plan:
    request = situation.request
    if request.is_rejoining:
        return _rejoin(situation, problems)
    origin = _origin(situation)
    plan = Plan(situation, make_blueprint(situation, Credentials(origin.token, origin.agent_token)), again=True)
    if _machines_are_due(situation):
        lost = _lost(situation)
        replaced, removed = ([host.name for host in lost if host.is_surplus == gone] for gone in (False, True))
        plan.add("machines", "Create, start and replace machines", replace=replaced, remove=removed)
        if not request.check:
            return plan

    founder = _founder(situation)
    first_api = next((host for host in (founder, *situation.workable) if host.node.runs_api), None)
    if first_api is None:
        raise Refused("No server that runs the API answers, and nothing was changed.")
    orders = _orders(plan, origin, founder, problems)
    problems.refuse_if_any("No node was changed")
    starters = list(dict.fromkeys([founder, first_api]))
    if situation.answering:
        plan.control = situation.answering[0]
        plan.lock()
    plan.stage({host.name: orders[host.name] for host in starters})
    _stop_everything(plan, founder)
    _bring_back(plan, origin, starters, orders)
    plan.control = first_api
    plan.look_again(first_api)
    plan.add("forget_others", "Clear the other nodes' old records", [first_api], staying=_staying(situation, starters))
    plan.await_nodes(starters, orders, ready=False)
    plan.add("restored", "Mark the datastore as restored", [founder], outdated=_outdated(situation, starters))
    return plan


def _outdated(situation: Situation, starters: Sequence[Host]) -> list[str]:
    """A Node's providerID cannot change. OpenStack's names an instance, and its controller deletes a Node without."""
    is_tied = situation.settings.addons.get("cloud") == "openstack" and not _keeps_data(situation)
    return [host.name for host in starters if is_tied]


def _rejoin(situation: Situation, problems: Problems) -> Plan:
    """Once the others have joined, a server that has kept its old Node leaves and joins again too."""
    outdated = [situation.hosts[name] for name in situation.request.outdated_nodes]
    if not outdated:
        return plan_site(situation, problems)
    others = [
        host for host in situation.workable if host.node.runs_api and host.node.runs_etcd and host not in outdated
    ]
    if ready := [host for host in situation.answering if host in others]:
        plan = empty_plan(situation)
        plan.control, plan.again = ready[0], True
        retire(plan, outdated[:1])
        plan.add("renew_node", f"Let {outdated[0].name} join anew", outdated[:1])
        return plan
    plan = plan_site(situation, problems)
    if any(host.name in plan.orders for host in others):
        plan.again = True
    else:
        problems.warn(
            f"If the machine of {some(host.name for host in outdated)} is newer than the backup, its Node still names "
            "the old one, and the cloud controller may delete it. Add servers, then run site.yml with replace for it."
        )
    return plan


def stale_nodes(view: ClusterView, settings: Settings, staying: Sequence[str]) -> list[str]:
    """In the restored data, the Nodes that will join again or are gone. Somebody else's agent is left alone."""
    ours = {node.name for node in settings.nodes.values()}
    return [
        name
        for name, node in view.nodes.items()
        if name not in staying and (name in ours or node.managed is not None or node.runs_etcd)
    ]


def _keeps_data(situation: Situation) -> bool:
    options = situation.request.options
    return bool(options.survivor and not options.snapshot)


def _staying(situation: Situation, starters: Sequence[Host]) -> list[str]:
    """With a survivor's data the agents lose nothing, and their pods run on."""
    agents = [host for host in situation.hosts.values() if not host.node.is_server and _keeps_data(situation)]
    return [host.node.name for host in (*starters, *agents)]


def _stop_everything(plan: Plan, founder: Host) -> None:
    situation, options = plan.situation, plan.situation.request.options
    keeps_data, token = _keeps_data(situation), plan.blueprint.credentials.token
    if options.snapshot:
        path = posixpath.join(snapshot_folder(founder), options.snapshot)
        plan.add(
            "maintain",
            f"Find the snapshot on {founder.name}",
            [founder],
            operation="receive",
            snapshot=path,
            token=token,
        )
    elif not keeps_data:
        plan.add("send_snapshot", f"Send the snapshot to {founder.name}", [founder], token=token)
    # The founder goes first, since it keeps the note that a restore is under way.
    plan.add("maintain", f"Stop {founder.name}", [founder], operation="set_aside", leads=True, keep_data=keeps_data)
    others = [
        host
        for host in situation.hosts.values()
        if host is not founder and (host.facts.version or host.is_member) and (host.node.is_server or not keeps_data)
    ]
    if others:
        title = f"Stop {some(host.name for host in others)} and set the old state aside"
        plan.add("maintain", title, others, operation="set_aside")


def _bring_back(plan: Plan, origin: Origin, starters: Sequence[Host], orders: Mapping[str, Order]) -> None:
    situation, founder = plan.situation, starters[0]
    for host in starters:
        plan.apply("Write the files of", {host.name: replace(orders[host.name], restart=False, roll_back=False)})
        if host is founder and origin.datastore == "sqlite":
            plan.add("maintain", "Put the database in place", [host], operation="place_sqlite")
        elif host is founder:
            plan.add(
                "maintain",
                f"Make {host.name} etcd's only member" if _keeps_data(situation) else "Restore the snapshot",
                [host],
                operation="reset_etcd",
                keep_data=_keeps_data(situation),
                token=origin.token,
                environment=[f"{name}={value}" for name, value in host.node.environment.items()],
                timeout=max(situation.settings.operations.start_timeout, LEAST_RESET_SECONDS),
            )
        # After a reset of etcd, k3s forgets the server's old password by itself.
        forget = None if host is founder and origin.datastore == "etcd" else host.node.name
        plan.add("maintain", f"Start {host.name}", [host], operation="restart", forget_node=forget)


def _orders(plan: Plan, origin: Origin, founder: Host, problems: Problems) -> dict[str, Order]:
    """For every node, so that one that could not join is known before anything stops."""
    situation = plan.situation
    version = origin.version if _keeps_data(situation) else situation.settings.version or origin.version
    orders = {}
    for host in situation.workable:
        founding = {"cluster-init": True} if origin.datastore == "etcd" else {}
        join = founding if host is founder else {"server": situation.url_of(founder)}
        with problems.catching(host.name):
            orders[host.name] = replace(order_for(situation, plan.blueprint, host, version, join), restart=True)
    preflight(situation, orders, problems)
    return orders


def _origin(situation: Situation) -> Origin:
    request, options = situation.request, situation.request.options
    if request.archive:
        return request.archive
    origin = origin_of(situation, situation.hosts[str(options.survivor)])
    if not options.snapshot:
        return origin
    # A snapshot does not say which version took it. Going back after a failed upgrade takes an older kube_version.
    settings = situation.settings
    version = min(origin.version, settings.version or origin.version)
    # Nor does it carry its tokens. With only one of an older pair, k3s would start once and never again.
    if (token := first_password(settings.token)) and (agent_token := first_password(settings.agent_token)):
        origin = replace(origin, token=token, agent_token=agent_token)
    return replace(origin, version=version, datastore="sqlite" if options.snapshot.endswith(".db") else "etcd")


def _founder(situation: Situation) -> Host:
    if survivor := situation.request.options.survivor:
        return situation.hosts[survivor]
    servers = [host for host in situation.workable if host.node.runs_etcd]
    if not servers:
        raise Refused("No server that could hold the datastore answers, and nothing was changed.")
    return max(servers, key=lambda host: (host is restoring_server(situation), host.node.runs_api))


def _lost(situation: Situation) -> list[Host]:
    """One that answers is not lost: a killed run may have replaced it already."""
    hosts = (situation.hosts[name] for name in situation.request.options.lost)
    return [host for host in hosts if not host.is_seen and host.state != "planned"]


def _machines_are_due(situation: Situation) -> bool:
    is_missing = any(not host.is_seen for host in situation.declared) or bool(_lost(situation))
    return situation.request.has_provider and not situation.request.has_changed and is_missing


def _check_request(situation: Situation) -> None:
    options, problems = situation.request.options, Problems()
    if bool(options.backup) == bool(options.survivor):
        problems.error("Name one source: -e backup=FILE (or latest), or -e survivor=SERVER when etcd lost its quorum.")
    if options.snapshot and not options.survivor:
        problems.error("snapshot names a file on a server, so it needs survivor: the server that has it.")
    if situation.is_limited:
        problems.error("A cluster is restored whole: leave out --limit.")
    if situation.request.replace:
        problems.error("replace is for site.yml. Name the servers that are gone for good in lost.")
    if situation.datastore == "external":
        problems.error("The datastore is external: restore it with its own tools, then run site.yml.")
    if any(host.node.rootless for host in situation.servers):
        problems.error("Rootless k3s is not restored by this playbook: docs/backup.md shows how to open an archive.")
    for variable, name in (("survivor", options.survivor), *(("lost", name) for name in options.lost)):
        if name and name not in situation.hosts:
            problems.error(f"{variable} names {name}, which is not a node.{did_you_mean(name, situation.hosts)}")
    if survivor := situation.hosts.get(options.survivor or ""):
        _check_survivor(situation, survivor, problems)
    problems.refuse_if_any("Nothing was restored")


def _check_survivor(situation: Situation, survivor: Host, problems: Problems) -> None:
    if not survivor.is_seen:
        problems.error(f"survivor is {survivor.name}, which does not answer: {survivor.silence or 'no machine'}")
    elif survivor.is_surplus or not survivor.node.runs_etcd:
        problems.error(f"survivor is {survivor.name}, which is not a declared server with a datastore.")
    elif _keeps_data(situation) and survivor.facts.datastore != "etcd":
        holders = some(host.name for host in situation.servers if host.facts.datastore == "etcd") or "no server"
        problems.error(f"survivor is {survivor.name}, which has no etcd data. It is on {holders}.")
    elif _keeps_data(situation) and situation.view and not restoring_server(situation):
        problems.error("The cluster's API answers, so etcd has its quorum. site.yml replaces the lost servers.")


def _check_fit(situation: Situation, origin: Origin, problems: Problems) -> None:
    settings, options = situation.settings, situation.request.options
    given = {"k3s_token": (settings.token, origin.token), "k3s_agent_token": (settings.agent_token, origin.agent_token)}
    for variable, (wanted, restored) in given.items():
        if first_password(wanted) not in (None, restored):
            both = " For a snapshot from before a rotation, set both old tokens." * bool(options.snapshot)
            problems.error(f"{variable} is not the token of the data to restore. Unset it, restore, then rotate.{both}")
    if settings.version and settings.version < origin.version:
        problems.error(f"kube_version is {settings.version}, but the data is from {origin.version}: write that one.")
    version = settings.version or origin.version
    if options.backup and any(first <= version <= last for first, last in CRASH_AT_A_NEW_ADDRESS):
        problems.warn(
            f"{version} may exit with 'failed to find interface with specified node ip' on a server whose address has "
            "changed. If it does, restore with disable-network-policy under k3s_server, and then take that out again."
        )
    if origin.cluster != settings.cluster_id:
        strangers = [host.name for host in situation.members if host.facts.ca_hash != origin.ca_hash]
        if strangers and not restoring_server(situation):
            problems.error(
                f"The backup is of {origin.cluster}, but {some(strangers)} hold {settings.cluster_id}. "
                "To put one cluster in another's place, run reset first."
            )
        else:
            problems.warn(f"{settings.cluster_id} becomes a copy of {origin.cluster}, and accepts its credentials.")


def _as_restored(situation: Situation, origin: Origin) -> Situation:
    """What site.yml's planner will find: one server with the data, and blank nodes."""
    hosts = {name: replace(host, sighting=Sighting(NodeFacts())) for name, host in situation.hosts.items()}
    facts = NodeFacts(
        version=origin.version, datastore=origin.datastore, token=origin.token, agent_token=origin.agent_token
    )
    holder = next(host for host in situation.declared if host.node.is_server)
    return replace(situation, hosts={**hosts, holder.name: replace(holder, sighting=Sighting(facts))})


def _check_servers_accounted_for(situation: Situation) -> None:
    """An old server that came back would run the old cluster beside the restored one."""
    will_start = _machines_are_due(situation) and not situation.request.options.survivor
    unknown = [
        host
        for host in situation.servers
        if not host.is_seen and host.state != "planned" and host not in _lost(situation)
        if not (will_start and host.state in ("stopped", "building", "failed"))
    ]
    if unknown:
        fate = "replaces their machines" if situation.request.has_provider else "leaves it to you to wipe them"
        heading = (
            "Nothing was restored, because a server that does not answer could come back with the old cluster. "
            f"Bring it back, or add -e lost={','.join(host.name for host in unknown)}, which {fate}"
        )
        raise Refused(bulleted(heading, (f"{host.name}: {host.silence}" for host in unknown)))


def _deed(situation: Situation, origin: Origin) -> str:
    options = situation.request.options
    if _keeps_data(situation):
        deeds = [f"keep only the data of {options.survivor} and set the other servers' aside"]
    else:
        source = f"the snapshot {options.snapshot}" if options.snapshot else f"the backup of {origin.taken:%F %T} UTC"
        deeds = [f"stop every pod and put {source} in the place of the cluster's data"]
    if situation.request.has_provider and (lost := _lost(situation)):
        deeds.append(f"delete the machine of {some(host.name for host in lost)}")
    if surplus := [host.name for host in situation.hosts.values() if host.is_surplus]:
        deeds.append(f"remove {some(surplus)}")
    return ", and ".join(deeds)
