"""Carries out the steps that concern add-ons."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._addons import azure, openstack
from .._addons.metallb import METALLB, address_blocks
from .._planner.manifests import held_secrets, with_live_manifests, with_settled_manifests
from .._planner.situation import Host, Situation
from .._planner.steps import Step
from .._problems import Problems, Refused, bulleted
from .._provision.provider import Census
from .._render.redact import Redactor
from .._settings.export import secret_values
from .action import Action, Result, failure_text
from .locking import control
from .survey import Progress, Survey, load_situation

SECONDS_PER_CALL = 15


@dataclass(frozen=True)
class Issued:
    """What the provider has issued in this run, by add-on."""

    secrets: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)


def settle_addons(action: Action, survey: Survey, verb: str, problems: Problems) -> Survey:
    """Makes the settings' manifests final."""
    situation = load_situation(action.store, survey)
    if verb != "site" and not Progress.load(action.store).is_rejoining:
        return survey.with_settings(with_live_manifests(situation))
    issued = action.store.find(Issued) or Issued()
    return survey.with_settings(with_settled_manifests(situation, issued.secrets, problems))


def cloud_needs(action: Action, situation: Situation) -> dict[str, Any]:
    """The add-ons' part of a provider's `kubernetes` option."""
    choices = situation.settings.addons
    cloud = choices.get("cloud")
    needs: dict[str, Any] = {}
    if METALLB.is_on(choices):
        needs["balancer_addresses"] = [str(network) for network in address_blocks(choices)]
    if cloud in ("openstack", "azure"):
        needs["cloud_controller"] = True
    if cloud == "azure" and not azure.has_own_login(choices):
        needs["cloud_credential"] = {"secret": secrets.token_urlsafe(32)}  # it only asks for an identity
    elif cloud == "openstack" and not openstack.has_own_login(choices):
        issued = (action.store.find(Issued) or Issued()).secrets.get(openstack.CONTROLLER)
        held = issued or held_secrets(situation, openstack.CONTROLLER)
        # With partial knowledge, the credential that a new one would replace may be in use.
        is_known = not (
            situation.silent_servers or (situation.members and (situation.is_limited or not situation.view))
        )
        if is_known:
            secret = held.get("credential-secret") or secrets.token_urlsafe(32)
            needs["cloud_credential"] = {"id": held.get("credential-id"), "secret": secret}
    return needs


def keep_credential(action: Action, needs: Mapping[str, Any], census: Census) -> None:
    found = (machine.details.get("cloud", {}).get("credential_id") for machine in census.machines)
    if "cloud_credential" in needs and (credential_id := next(filter(None, found), None)):
        pair = {"credential-id": credential_id, "credential-secret": needs["cloud_credential"]["secret"]}
        action.store.put(Issued({openstack.CONTROLLER: pair}))


def _await(action: Action, step: Step, host: Host) -> Result:
    settings = action.store.get(Survey).settings
    redact, timeout = Redactor(secret_values(settings)), settings.operations.addon_timeout
    deadline, memory, shown = time.monotonic() + timeout, {}, None
    while True:
        seconds = max(0, min(SECONDS_PER_CALL, round(deadline - time.monotonic())))
        result = action.call("cluster_addons", **step.arguments, seconds=seconds, memory=memory, secrets=redact.secrets)
        if result.get("failed"):
            raise Refused(redact(failure_text(result)))
        if not (obstacles := result["obstacles"]):
            return {}
        if time.monotonic() >= deadline:
            raise Refused(
                redact(bulleted(f"Gave up waiting for the add-ons after {timeout} s (k3s_addon_timeout)", obstacles))
            )
        if obstacles != shown:
            action.say(redact("\n".join(f"  {obstacle}" for obstacle in obstacles)))
        memory, shown = result["memory"], obstacles
        control(action, "lock")


PERFORMERS: dict[str, Callable[[Action, Step, Host], Result]] = {
    "addons": _await,
    "patch": lambda action, step, host: action.require("cluster_addons", **step.arguments),
}
