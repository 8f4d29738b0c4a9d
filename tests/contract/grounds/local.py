"""Real machines on this host. Needs the lab: `python -m tests.lab run pytest tests/contract -k local`."""

import contextlib
import os

import pytest
from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local import host, machine, record

from tests.contract.ground import NAME, Ground
from tests.lab import machines

FOREIGN = {"name": f"{NAME}-agent-2", "bridge": "foreign0", "address": "10.102.0.2/24"}


class LocalGround(Ground):
    provider = "local"

    def __init__(self, public_key):
        super().__init__(public_key)
        self.settings = {"local": {"outbound": False}, "network": {"cidr": "10.101.0.0/24"}}
        self.pool = {"image": os.environ["SLIPWAY_LAB_IMAGE"]}

    def snapshot(self):
        folder = record.cluster_folder(NAME)
        files = {path: path.stat().st_mtime_ns for pattern in ("*.json", "*/*/*.json") for path in folder.glob(pattern)}
        running = {found.name: machine.is_running(found) for found in record.find_all(NAME)}
        links = sorted(line.split()[0] for line in host.run("ip", "-brief", "link").splitlines())
        return files, running, links, host.run("nft", "--stateless", "list", "ruleset")

    def disturb(self):
        machine.stop(record.find(NAME, f"{NAME}-agent-1"))

    def plant_foreign(self):
        host.run("ip", "link", "add", FOREIGN["bridge"], "up", "type", "bridge")
        machines.act("start", FOREIGN, wait=False)
        return lambda: machines.act("status", FOREIGN, wait=False)


@contextlib.contextmanager
def opened(request, public_key):
    if "SLIPWAY_LAB_DIR" not in os.environ:
        pytest.skip("runs only in the lab")
    try:
        yield LocalGround(public_key)
    finally:
        machines.act("delete", FOREIGN, wait=False)
        host.attempt("ip", "link", "delete", FOREIGN["bridge"])
