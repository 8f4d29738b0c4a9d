# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._inventory.hosts import EVERY_NODE
from ..plugin_utils._problems import Refused
from ..plugin_utils._runtime.action import Action, Result
from ..plugin_utils._runtime.bastion import through_bastion
from ..plugin_utils._runtime.variables import inventory_hosts
from ..plugin_utils._settings.resolve import bastion_of, roles_of


class ActionModule(Action):
    def perform(self, arguments: dict[str, Any]) -> Result:
        self._check_sources()
        if "cluster_file" in self.task_vars and set(self.task_vars["groups"]["all"]) <= set(
            self.task_vars["groups"][EVERY_NODE]
        ):
            return {"missing_groups": {}} if self.task_vars["groups"]["all"] else self._refuse_empty()
        hosts = inventory_hosts(self)
        roles = roles_of(hosts)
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
            for file in [source] if source.is_file() else source.glob("*"):
                if file.name in ("cluster.yml", "cluster.yaml") and not self._was_loaded(file):
                    raise Refused(f"{file} did not load: see the warnings above.")

    def _was_loaded(self, file: Path) -> bool:
        """By our plugin, or else as a static inventory that happens to have this name."""
        hosts = self._task.get_variable_manager()._inventory.hosts.values()
        return "cluster_file" in self.task_vars or any(host.vars.get("inventory_file") == str(file) for host in hosts)

    def _refuse_empty(self) -> Result:
        raise Refused(
            "The inventory has no server. Put a host in the group kube_control_plane, or declare a pool with "
            "role: server in cluster.yml."
        )
