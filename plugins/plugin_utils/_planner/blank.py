"""Where the plans of the playbooks other than site.yml start."""

from __future__ import annotations

from .._problems import Problems
from .credentials import settle_credentials
from .orders import make_blueprint
from .situation import Situation
from .steps import Plan


def empty_plan(situation: Situation) -> Plan:
    return Plan(situation, make_blueprint(situation, settle_credentials(situation, Problems())))
