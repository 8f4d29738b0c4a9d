# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._kube.ledger import held_by
from ..plugin_utils._planner.certificates import expiry_warnings
from ..plugin_utils._planner.restore_review import admit_restore
from ..plugin_utils._planner.review import admit, held_settings
from ..plugin_utils._planner.unfinished import refuse_during_reencryption, refuse_during_restore
from ..plugin_utils._problems import Problems, Refused
from ..plugin_utils._runtime.action import Action, Result
from ..plugin_utils._runtime.addons import settle_addons
from ..plugin_utils._runtime.holder import is_dead
from ..plugin_utils._runtime.maintenance import check_archive
from ..plugin_utils._runtime.survey import Progress, Survey, load_situation


class ActionModule(Action):
    arguments: ClassVar = {"verb": {"type": "str", "required": True}}

    def perform(self, arguments: dict[str, Any]) -> Result:
        problems = Problems()
        survey, verb = self.store.get(Survey), arguments["verb"]
        is_restoring = verb == "restore" and not Progress.load(self.store).is_rejoining
        if is_restoring:
            check_archive(self, survey)
        hold = admit_restore if is_restoring else held_settings
        survey = survey.with_settings(hold(load_situation(self.store, survey), problems))
        survey = settle_addons(self, survey, verb, problems)
        self.store.put(survey)
        situation, progress = load_situation(self.store, survey), Progress.load(self.store)
        view = situation.view
        if view and view.holder not in (None, progress.holder):
            if is_dead(str(view.holder)):
                progress.dead_holder = view.holder
                self.store.put(progress)
            elif verb not in ("verify", "status", "backup", "reset"):
                raise Refused(held_by(str(view.holder), view.lock_seconds))
        if verb not in ("restore", "status", "reset"):
            refuse_during_restore(situation)
        if verb in ("site", "heal"):
            refuse_during_reencryption(situation)
        if verb == "site":
            self.warn(expiry_warnings(situation))
        if verb == "site" or progress.is_rejoining:
            try:
                admit(situation, problems)
            finally:
                self.warn_in_one_block(problems.warnings)
        elif is_restoring:
            self.warn_in_one_block(problems.warnings)
        return {"control": situation.answering[0].name if situation.answering else None}
