"""Fixtures for tests that reach the simulator through the real SDK."""

import os
import socket

import pytest

from .server import FOREIGN_SETTINGS, Simulator


@pytest.fixture(scope="session")
def simulator_server(tmp_path_factory):
    pytest.importorskip("azure.identity")
    with Simulator(tmp_path_factory.mktemp("azure")) as simulator:
        yield simulator


@pytest.fixture
def azure(simulator_server, monkeypatch):
    """An empty subscription, with the environment naming it and nothing else. No other address can be reached."""
    simulator_server.reset()
    for name in list(os.environ):
        if name.startswith(FOREIGN_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in simulator_server.environment().items():
        monkeypatch.setenv(name, value)
    resolve, strays = socket.getaddrinfo, []

    def only_the_simulator(host, port, *arguments, **options):
        if f"https://{host}:{port}" != simulator_server.url:
            strays.append(f"{host}:{port}")
            raise OSError(f"{host}:{port} is not the simulator")
        return resolve(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_simulator)
    yield simulator_server
    assert not strays
    assert not [request for request in simulator_server.log if request.status == 418]
