"""A fresh project of the lab's cloud: `python -m tests.lab.openstack run -- pytest tests/contract -k openstack`."""

import contextlib
import os

import pytest

from tests.cloud.openstack.project import OFFICE, Project
from tests.contract.ground import NAME, Ground
from tests.lab.waiting import eventually


class OpenStackGround(Ground):
    provider = "openstack"

    def __init__(self, public_key):
        super().__init__(public_key)
        self.project = Project()
        # The endpoints where nothing is counted or struck, so that the module tests can run at the same time.
        self.settings = {"openstack": {"cloud": f"{self.project.name}-direct"}, "access": {"ssh": [OFFICE]}}
        self.pool = {"size": "m1.small", "image": "blank"}

    def snapshot(self):
        project = self.project
        states = {server.id: server.status for server in project.compute.servers()}
        ports = {port.id: (port.security_group_ids, port.allowed_address_pairs) for port in project.network.ports()}
        return project.contents(), states, ports

    def run_and_kill(self, after_steps, absent=False):
        """The cloud goes on with the requests that were in flight, and no client could see them until it is done."""
        super().run_and_kill(after_steps, absent)
        eventually(lambda: self.project.contents() == self.project.contents())

    def disturb(self):
        project = self.project
        project.compute.stop_server(project.server(f"{NAME}-agent-1"))
        ssh = next(rule for rule in project.network.security_group_rules() if rule.remote_ip_prefix == OFFICE)
        project.network.delete_security_group_rule(ssh)
        eventually(lambda: project.server(f"{NAME}-agent-1").status == "SHUTOFF")

    def plant_foreign(self):
        project = self.project
        planted = project.foreign_server(f"{NAME}-agent-2", project.network.find_network("provider").id)
        return lambda: [(action.action, action.request_id) for action in project.compute.server_actions(planted)]


@contextlib.contextmanager
def opened(request, public_key):
    if "SLIPWAY_LAB_OPENSTACK" not in os.environ:
        pytest.skip("needs the OpenStack lab")
    yield OpenStackGround(public_key)
