# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._kube.ledger import held_by
from ..plugin_utils._holder import is_dead
from ..plugin_utils._planner.review import held_settings, leaving_names, review
from ..plugin_utils._problems import Problems, Refused
from ..plugin_utils._runtime.action import Action, Result
from ..plugin_utils._runtime.survey import Progress, Survey, load_situation


class ActionModule(Action):
    arguments: ClassVar = {"verb": {"type": "str", "required": True}}

    def perform(self, arguments: dict[str, Any]) -> Result:
        problems = Problems()
        survey = self.store.get(Survey)
        survey = survey.with_settings(held_settings(load_situation(self.store, survey), problems))
        self.store.put(survey)
        situation, progress = load_situation(self.store, survey), Progress.load(self.store)
        view = situation.view
        if view and view.holder not in (None, progress.holder):
            if is_dead(str(view.holder)):
                progress.dead_holder = view.holder
                self.store.put(progress)
            elif arguments["verb"] not in ("verify", "status", "backup", "reset"):
                raise Refused(held_by(str(view.holder), view.lock_seconds))
        if arguments["verb"] == "site":
            review(situation, problems)
            self.warn_in_one_block(problems.warnings)
            problems.refuse_if_any("The inventory does not fit the running cluster, and nothing was changed")
            if leaving := [*leaving_names(situation), *situation.request.replace]:
                situation.require_confirmation("replace" if situation.request.replace else "remove", leaving)
        return {"control": situation.answering[0].name if situation.answering else None}
