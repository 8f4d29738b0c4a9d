"""Runs the provider that `cluster.yml` names, with what the settings and the live cluster add to it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from .._artifacts.folder import public_key_of
from .._planner.situation import Situation
from .._provision.engine import open_provider
from .._provision.plan import Goal
from .._provision.spec import Login
from .._settings.network import network_needs
from .action import Action, Result
from .addons import cloud_needs, note_credential
from .definition import Definition, load_definition
from .provider_action import provision_for, result_of
from .survey import Progress, Survey, load_situation


def provide_machines(action: Action, remove: Sequence[str] = (), replace: Sequence[str] = ()) -> Result:
    survey = action.store.get(Survey)
    situation, progress = load_situation(action.store, survey), Progress.load(action.store)
    definition = load_definition(action._loader, str(survey.cluster_file))
    login = open_provider(definition.provider, definition.values).spec.login
    needs = network_needs(survey.settings) | cloud_needs(action.store, situation)
    values = {
        **definition.values,
        "ssh": {**(definition.values.get("ssh") or {}), **_keys(definition, login, situation, action.check_mode)},
        "kubernetes": {**needs, "routes": _routes(situation, gone={*remove, *replace})},
    }
    limit = [host.name for host in situation.hosts.values() if host.in_play] if situation.is_limited else None
    outcome = provision_for(action, open_provider(definition.provider, values), Goal(False, remove, replace, limit))
    action.warn(outcome.warnings)
    note_credential(action.store, needs, outcome.census)
    if not action.check_mode:
        touched = {step.resource.node for step in outcome.plan.steps if step.resource.is_machine}
        progress.booting = {name for name in touched if name} | _maybe_booting(situation, progress)
        progress.replaced |= set(replace)
        progress.has_changed |= outcome.changed
        action.store.put(progress)
    return {
        **result_of(action, outcome),
        "look_again": not action.check_mode and (outcome.changed or bool(progress.booting)),
    }


def destroy_machines(action: Action, cluster_file: str) -> Result:
    definition = load_definition(action._loader, cluster_file)
    outcome = provision_for(action, open_provider(definition.provider, definition.values), Goal(absent=True))
    action.warn(outcome.warnings)
    if not action.check_mode:
        definition.artifacts.forget_cluster()
    return result_of(action, outcome)


def _keys(definition: Definition, login: Login, situation: Situation, check: bool) -> dict[str, Any]:
    """No key is generated once machines exist: they would not accept it."""
    public_keys = list(login.public_keys)
    if not (public_keys or definition.private_key(login.private_key_file)) and all(
        host.state == "planned" for host in situation.hosts.values()
    ):
        public_keys.append(definition.artifacts.generate_key(keep=not check))
    private_key = definition.private_key(login.private_key_file)
    if private_key and not (login.private_key_file and public_keys):
        public_keys.append(public_key_of(private_key))
    return {"public_keys": list(dict.fromkeys(public_keys)), "private_key_file": private_key and str(private_key)}


def _routes(situation: Situation, gone: Collection[str]) -> dict[str, list[str]] | None:
    """From each Node's real pod range. Without a view of the cluster the routes stay as they are."""
    if situation.view is None or situation.settings.flannel.backend != "routed":
        return None
    nodes = {name: situation.node_of(host) for name, host in situation.hosts.items() if name not in gone}
    return {name: list(node.pod_subnets) for name, node in nodes.items() if node and node.pod_subnets}


def _maybe_booting(situation: Situation, progress: Progress) -> set[str]:
    """A killed run may have left new machines that do not answer yet."""
    if situation.members or progress.has_changed:
        return set()
    return {host.name for host in situation.declared if host.silence and host.state in ("running", "building")}
