"""Runs a provider on the controller, where its threads can print progress as each step ends."""

from __future__ import annotations

import os
from dataclasses import asdict
from typing import Any, ClassVar

from .. import _input as parse
from .._problems import Problems
from .._provision.engine import Outcome, open_provider, provision
from .._provision.plan import Goal
from .._provision.provider import Provider
from .action import Action, Result

GOAL_OPTIONS = ("state", "remove", "replace", "limit", "reboot")


def provision_for(action: Action, provider: Provider, goal: Goal) -> Outcome:
    return provision(provider, goal, check=action.check_mode, report=lambda line: action.say(f"  {line}"))


def result_of(action: Action, outcome: Outcome) -> Result:
    census = outcome.census
    return {
        "changed": outcome.changed,
        "steps": [str(step) for step in outcome.plan.steps],
        "notices": outcome.warnings,
        "machines": [asdict(machine) for machine in census.machines],
        "endpoint": census.endpoint and {**asdict(census.endpoint), "names": list(census.endpoint.names)},
        **({"diff": {"prepared": str(outcome.plan)}} if action._task.diff and outcome.changed else {}),
    }


class ProviderAction(Action):
    """The whole of `local_cluster`, `openstack_cluster` and `azure_cluster`."""

    provider: ClassVar[str]
    arguments = None

    def perform(self, arguments: dict[str, Any]) -> Result:
        goal = _read_goal(arguments)
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        os.environ.update({name: str(value) for name, value in environment.items()})  # this process is the task's own
        values = {key: value for key, value in arguments.items() if key not in GOAL_OPTIONS}
        outcome = provision_for(self, open_provider(self.provider, values), goal)
        self.warn(outcome.warnings)
        return result_of(self, outcome)


def _read_goal(arguments: dict[str, Any]) -> Goal:
    problems = Problems()
    options, names = parse.Section(arguments, problems), parse.items(parse.text)
    goal = Goal(
        absent=options.get("state", parse.choice("present", "absent")) == "absent",
        remove=options.get("remove", names, ()),
        replace=options.get("replace", names, ()),
        limit=options.get("limit", names),
        reboot=options.get("reboot", names, ()),
    )
    problems.refuse_if_any("The task's options are not valid")
    return goal
