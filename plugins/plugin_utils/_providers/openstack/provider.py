"""OpenStack behind the engine's contract."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..._input import Section
from ..._problems import Problems, some
from ..._provision.plan import Plan
from ..._provision.provider import Census, Provider
from ..._provision.resource import Resource
from ..._provision.spec import ClusterSpec
from . import api
from .blueprint import Blueprint
from .census import take_census
from .client import Client
from .credential import Credential
from .login import Session
from .options import read_options
from .preflight import Preflight
from .survey import FOR_CENSUS, FOR_PLANNING, Survey


class OpenStackProvider(Provider):
    name = "openstack"
    parallel_steps = 64  # most of them only wait; the client limits the requests in flight

    _blueprint: Blueprint
    _credential: Credential | None = None

    def __init__(self, spec: ClusterSpec, source: Section) -> None:
        super().__init__(spec, source)
        self.options = read_options(spec, source)

    @cached_property
    def client(self) -> Client:
        return Client(Session(self.options.account))

    def census(self) -> Census:
        survey = Survey(self.client, self.spec, self.options)
        survey.load(*FOR_CENSUS)
        needed = {
            api.BALANCERS: self.spec.api.kind in (None, "load_balancer") and survey.has_balancers(),
            api.VOLUMES: any(pool.machine.data_disks for pool in self.options.pools.values())
            and survey.ours(api.SERVERS),
        }
        survey.load(*(each for each in needed if needed[each] and self.client.offers(each.service)))
        return take_census(survey, self._credential_id())

    def observe(self, problems: Problems) -> Sequence[Resource[Any]]:
        survey = Survey(self.client, self.spec, self.options)
        survey.load(*FOR_PLANNING)
        self._blueprint = blueprint = Blueprint(survey)
        self._credential = blueprint.credential if self.spec.kubernetes.cloud_credential else None
        for obstacle in blueprint.obstacles.errors:
            problems.warn(obstacle)  # preflight makes it an error, if there is anything to change
        for rules in blueprint.rules:
            if foreign := rules.foreign():
                problems.warn(f"{rules.group} has inbound rules that someone else added; they stay: {some(foreign)}.")
        return blueprint.resources

    def preflight(self, plan: Plan, problems: Problems) -> None:
        Preflight(self._blueprint, plan, problems).run()

    def census_as_observed(self) -> Census:
        return take_census(self._blueprint.survey, self._credential_id())

    def _credential_id(self) -> str | None:
        return self._credential.id_in_force if self._credential else None
