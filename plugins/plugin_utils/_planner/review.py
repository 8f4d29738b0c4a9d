"""Holds the inventory against the live cluster, before a machine or a node is touched."""

from __future__ import annotations

from .._probe.config import drop_ins
from .._problems import Problems, some
from .._settings import paths
from .._settings.live import hold_live_values
from .._settings.model import Settings
from .addons import confirm_data_loss
from .adoption import fitted_settings
from .credentials import settle_credentials
from .situation import Situation
from .versions import check_upgrade


def held_settings(situation: Situation, problems: Problems) -> Settings:
    """The settings, with the live value for whatever is fixed at creation and unset."""
    settings = fitted_settings(situation, problems)
    witness = next((host for host in situation.members if host.node.runs_api), None)
    if witness is None:
        return settings
    return hold_live_values(settings, witness.facts.config, witness.facts.flannel, problems)


def admit(situation: Situation, problems: Problems) -> None:
    """Raises unless site.yml may go on."""
    review(situation, problems)
    problems.refuse_if_any("The inventory does not fit the running cluster, and nothing was changed")
    if leaving := [*leaving_names(situation), *situation.request.replace]:
        situation.require_confirmation("replace" if situation.request.replace else "remove", leaving)
    confirm_data_loss(situation)


def review(situation: Situation, problems: Problems) -> None:
    settle_credentials(situation, problems)
    check_upgrade(situation, problems)
    _check_one_cluster(situation, problems)
    _check_shape(situation, problems)
    for host in situation.declared:
        facts = host.facts
        if host.is_member and facts.config.get("node-name", host.node.name) != host.node.name:
            problems.error(f"The node is called {facts.config['node-name']} and cannot be renamed.", host.name)
        if facts.datastore and not host.node.is_server:
            problems.error("A server cannot become an agent: reset the host with --limit first.", host.name)
        if host.node.is_server and facts.ca_hash and not facts.token and not facts.content(paths.AGENT_TOKEN):
            problems.error("An agent cannot become a server: reset the host with --limit first.", host.name)
        for path in drop_ins(facts.files):
            problems.warn(f"{path} is not ours, and overrides what the inventory says.", host.name)
    for name in situation.request.replace:
        if name not in situation.hosts or situation.hosts[name].is_surplus:
            problems.error(f"replace names {name}, which is not a declared node.")
    if situation.request.replace and not situation.request.has_provider:
        problems.error("replace needs a provider. For an existing host, run reset with --limit and then site.yml.")


def leaving_names(situation: Situation) -> list[str]:
    """Nodes that this run would take out of the cluster. With partial knowledge there are none."""
    if situation.is_limited or situation.silent_servers:
        return []
    surplus = [
        host.name
        for host in situation.hosts.values()
        if host.is_surplus and (situation.request.has_provider or host.facts.version or situation.node_of(host))
    ]
    return [*surplus, *orphans(situation)]


def orphans(situation: Situation) -> list[str]:
    """Dead nodes of ours that the inventory no longer has. Somebody else's node is never one."""
    return [node.name for node in situation.undeclared_nodes if node.managed is not None and not node.ready]


def _check_one_cluster(situation: Situation, problems: Problems) -> None:
    by_authority: dict[str, list[str]] = {}
    for host in situation.declared:
        if host.is_member and host.facts.ca_hash not in (None, "chain"):
            by_authority.setdefault(str(host.facts.ca_hash), []).append(host.name)
    if len(by_authority) > 1:
        sides = " against ".join(f"({some(names)})" for names in by_authority.values())
        problems.error(f"These hosts belong to different clusters: {sides}. Reset the wrong ones with --limit.")


def _check_shape(situation: Situation, problems: Problems) -> None:
    if situation.datastore == "sqlite" and any(host.facts.datastore == "etcd" for host in situation.servers):
        problems.error("k3s_datastore is sqlite, but the cluster runs on etcd, and there is no way back.")
    voters = sum(host.node.runs_etcd for host in situation.declared) if situation.datastore == "etcd" else 0
    if voters and voters % 2 == 0:
        problems.warn(f"{voters} etcd members survive no more failures than {voters - 1}: declare an odd number.")
    for node in situation.undeclared_nodes:
        if node.ready:
            problems.warn(
                f"{node.name} is in the cluster but not in the inventory, and is left alone. "
                "To remove it, list it with node_state=surplus."
            )
