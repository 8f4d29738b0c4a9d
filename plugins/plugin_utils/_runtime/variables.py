"""Every inventory host's variables, with the precedence that the current task would see on that host."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from typing import Any

from ansible.template import trust_as_template

from .._inventory.hosts import role_groups
from .._settings.model import HostVariables
from .action import Action
from .values import rendered


def inventory_hosts(action: Action) -> list[HostVariables]:
    """`hostvars` lacks play and role variables, so this asks the variable manager as the executor does."""
    manager = action._task.get_variable_manager()
    inventory, play = manager._inventory, action._task.get_play()
    names = list(action.task_vars["groups"]["all"])
    hosts = []
    for name in names:
        host = _with_role_groups(inventory.get_host(name), inventory.groups)
        variables = manager.get_vars(play=play, host=host, task=action._task, _hosts=[name], _hosts_all=[name])
        hosts.append(_host_variables(action, name, [group.name for group in host.get_groups()], variables))
    return hosts


def optional(host: HostVariables, name: str, default: Any = None) -> Any:
    try:
        return (host.read(name) if name in host.names else None) or default
    except ValueError:
        return default  # the settings report it


def _with_role_groups(host: Any, groups: Mapping[str, Any]) -> Any:
    """A failed machine is kept out of the install groups, but its replacement needs their variables."""
    if host.vars.get("node_state") != "failed" or "node_role" not in host.vars:
        return host
    stand_in = copy(host)
    stand_in.groups = list(host.groups)
    for name in role_groups(host.vars["node_role"]):
        stand_in.add_group(groups[name])
    return stand_in


def _host_variables(action: Action, name: str, groups: list[str], variables: dict[str, Any]) -> HostVariables:
    templar = action._templar.copy_with_new_env(available_variables=variables)
    return HostVariables(
        name=name,
        groups=groups,
        names=variables.keys(),
        read=lambda variable: rendered(templar, variables[variable]),
        template=lambda text: str(rendered(templar, trust_as_template(text))),
    )
