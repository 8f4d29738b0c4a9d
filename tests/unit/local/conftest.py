import json
from dataclasses import dataclass, field

import pytest
from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local import cgroups, host, image


@dataclass
class FakeHost:
    """Answers the questions that a plan asks. Any other command fails the test."""

    routes: list = field(default_factory=list)
    file_system: str = "ext2/ext3"
    commands: list = field(default_factory=list)

    def run(self, *command, **_):
        self.commands.append(command)
        answers = {
            ("ip", "-json", "address"): "[]",
            ("ip", "-json", "-4"): json.dumps(self.routes),
            ("nft", "list", "tables"): "",
            ("iptables", "--wait", "-S"): "-P FORWARD ACCEPT",
            ("stat", "--file-system", "--format=%T"): self.file_system,
        }
        return answers[command[:3]]


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("SLIPWAY_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("SLIPWAY_CACHE_DIR", str(tmp_path / "cache"))
    host.write(tmp_path / "cgroup/cgroup.controllers", "")
    monkeypatch.setattr(cgroups, "root", lambda: tmp_path / "cgroup")


@pytest.fixture
def fake_host(monkeypatch):
    fake = FakeHost()
    monkeypatch.setattr(host, "run", fake.run)
    monkeypatch.setattr(host, "has", lambda program: True)
    monkeypatch.setattr("os.geteuid", lambda: 0)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("platform.release", lambda: "6.1.0-37-amd64")
    return fake


@pytest.fixture
def root_file_system(tmp_path):
    for name in image.ESSENTIALS:
        host.write(tmp_path / "root" / name, "")
    return tmp_path / "root"
