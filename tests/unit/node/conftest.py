import pytest

from tests.unit.node import sandbox


@pytest.fixture
def host(tmp_path, monkeypatch):
    sandbox.guarded.append(str(tmp_path))
    yield sandbox.Sandbox(tmp_path, monkeypatch)
    sandbox.guarded.clear()


@pytest.fixture
def report(host, monkeypatch):
    """Probes the sandbox. What the kernel says of the machine is left out."""
    from ansible_collections.slipway.k3s.plugins.module_utils._node import probe

    monkeypatch.setattr(probe, "describe_machine", lambda data_dir, programs: {"is_root": True})
    return lambda services=(): probe.probe(host.data_dir, host.binary, [], [], services)
