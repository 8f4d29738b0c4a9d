"""The cluster's tokens: read back from its servers, given by the user, or made for a new cluster."""

from __future__ import annotations

import secrets

from .._problems import Problems
from .._render import paths
from .._render.blueprint import Credentials, password_of
from .situation import Situation

_ROTATE = "Unset it or write the running one; the rotate playbook changes it."


def settle_credentials(situation: Situation, problems: Problems) -> Credentials:
    settings, members = situation.settings, situation.members
    # A server that a killed run left half started has only the files that we gave it.
    holders = members or situation.servers
    token = _first(*(host.facts.token for host in holders), *(host.facts.content(paths.TOKEN) for host in holders))
    agent_token = _first(
        *(host.facts.agent_token for host in holders if _first(host.facts.agent_token) != _first(host.facts.token)),
        *(host.facts.content(paths.AGENT_TOKEN) for host in holders),
    )
    wanted, wanted_for_agents = _first(settings.token), _first(settings.agent_token)
    if members and wanted and token and wanted != token:
        problems.error(f"k3s_token is not the running cluster's token. {_ROTATE}")
    if members and wanted_for_agents and agent_token and wanted_for_agents != agent_token:
        problems.error(f"k3s_agent_token is not the running cluster's agent token. {_ROTATE}")
    return Credentials(
        token=wanted or token or new_password(),
        agent_token=wanted_for_agents or agent_token or new_password(),
        ca_hash=next((host.facts.ca_hash for host in members if host.facts.ca_hash != "chain"), None),
    )


def new_password() -> str:
    return secrets.token_hex(32)


def _first(*tokens: str | None) -> str | None:
    return next((password_of(token) for token in tokens if token and token.strip()), None)
