"""Carries out the steps that concern add-ons."""

from __future__ import annotations

from collections.abc import Callable

from .._planner.situation import Host
from .._planner.steps import Step
from .action import Action, Result

PERFORMERS: dict[str, Callable[[Action, Step, Host], Result]] = {}
