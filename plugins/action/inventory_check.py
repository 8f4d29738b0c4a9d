# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from ansible.inventory.manager import IGNORED

from ..plugin_utils._inventory.hosts import EVERY_NODE
from ..plugin_utils._problems import Refused
from ..plugin_utils._runtime.action import Action, Result
from ..plugin_utils._runtime.bastion import through_bastion
from ..plugin_utils._runtime.variables import inventory_hosts, optional
from ..plugin_utils._settings.groups import bastion_of, roles_of

SOURCE_SUFFIXES = (".yml", ".yaml", ".ini", ".json", ".toml")


class ActionModule(Action):
    def perform(self, arguments: dict[str, Any]) -> Result:
        self._check_sources()
        groups = self.task_vars["groups"]
        if "cluster_file" in self.task_vars and set(groups["all"]) <= set(groups[EVERY_NODE]):
            # A server whose machine failed is in no role group, and the run makes it again.
            failed_roles = [self.task_vars["hostvars"][name]["node_role"] for name in groups["failed_nodes"]]
            if not groups["kube_control_plane"] and "server" not in failed_roles:
                self._refuse_empty()
            return {"missing_groups": {}}
        hosts = inventory_hosts(self)
        roles = roles_of(hosts)
        # Ansible keeps the hosts that it read from a file before a fault in it, whatever the file's name.
        self._require_loaded(optional(host, "inventory_file") for host in hosts if host.name in roles)
        if not any("kube_control_plane" in groups for groups in roles.values()):
            self._refuse_empty()
        missing = {h.name: sorted({EVERY_NODE, *roles[h.name]} - set(h.groups)) for h in hosts if h.name in roles}
        has_bastion = "cluster_file" not in self.task_vars and bastion_of(hosts)
        return {
            "missing_groups": {name: groups for name, groups in missing.items() if groups},
            "ssh_arguments": through_bastion(inventory_hosts(self, missing), roles) if has_bastion else {},
        }

    def _check_sources(self) -> None:
        """Ansible only warns about a source that failed, and a play with no hosts passes."""
        if error := self.task_vars.get("cluster_inventory_error"):
            raise Refused(f"The inventory did not load. {error}")
        for source in map(Path, self.task_vars["ansible_inventory_sources"]):
            if "," not in str(source) and not source.exists():
                raise Refused(f"The inventory {source} does not exist: name one with -i.")
            in_folder = [file for file in source.glob("*") if _looks_like_a_source(file)]
            self._require_loaded([source] if source.is_file() else in_folder)

    def _require_loaded(self, files: Iterable[Path | str | None]) -> None:
        loaded = self._task.get_variable_manager()._inventory._inventory.processed_sources
        if failed := {str(file) for file in files if file} - set(loaded):
            raise Refused(f"{min(failed)} did not load: see the warnings above. If it is no inventory, move it.")

    def _refuse_empty(self) -> NoReturn:
        raise Refused(
            "The inventory has no server. Put a host in the group kube_control_plane, or declare a pool with "
            "role: server in cluster.yml."
        )


def _looks_like_a_source(file: Path) -> bool:
    """Ansible tries every file in an inventory's folder, keys and notes included."""
    is_named_so = file.suffix in SOURCE_SUFFIXES or file.name in ("hosts", "inventory")
    return is_named_so and file.is_file() and not IGNORED.search(os.fsencode(file.name))
