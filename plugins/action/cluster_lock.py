# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ansible.errors import AnsibleError

from ..plugin_utils._problems import Refused
from ..plugin_utils._runtime.action import Action, Result
from ..plugin_utils._runtime.locking import control
from ..plugin_utils._runtime.survey import Progress


class ActionModule(Action):
    arguments: ClassVar = {"state": {"type": "str", "choices": ["held", "released"], "required": True}}

    def perform(self, arguments: dict[str, Any]) -> Result:
        if self.check_mode:
            return {}
        if arguments["state"] == "held":
            return control(self, "lock")
        try:
            return control(self, "unlock") if Progress.load(self.store).is_locked else {}
        except (Refused, AnsibleError) as error:
            self.warn([f"The cluster's lock could not be released, and will expire by itself: {error}"])
            return {}
