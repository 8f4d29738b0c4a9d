"""The simulator, with no machines behind it. Needs no lab."""

import contextlib
import json

from tests.contract.ground import NAME, Ground

PROVIDERS = f"{NAME}/providers/Microsoft"


class AzureGround(Ground):
    provider = "azure"

    def __init__(self, public_key, simulator):
        super().__init__(public_key)
        self.simulator = simulator
        self.settings = {"azure": {"location": "westeurope"}, "api": {"kind": "load_balancer"}}
        self.pool = {"size": "Standard_D2s_v5", "image": "debian-13", "data_disks": [{"name": "data", "size": 4}]}

    def snapshot(self):
        return json.dumps([self.simulator.store.groups, self.simulator.store.documents], sort_keys=True)

    def disturb(self):
        self.simulator.call("POST", f"{PROVIDERS}.Compute/virtualMachines/{NAME}-agent-1/deallocate")
        group = self.simulator.call("GET", f"{PROVIDERS}.Network/networkSecurityGroups/{NAME}-firewall")
        self.simulator.call("DELETE", group["properties"]["securityRules"][0]["id"])

    def plant_foreign(self):
        path = f"{PROVIDERS}.Network/publicIPAddresses/{NAME}-agent-2"
        self.simulator.call("PUT", path, {"location": "westeurope", "tags": {"slipway-cluster": f"{NAME}-agent"}})
        return lambda: self.simulator.call("GET", path)


@contextlib.contextmanager
def opened(request, public_key):
    yield AzureGround(public_key, request.getfixturevalue("azure"))
