"""The rows that need machines. Each visit of an installer gets fresh ones."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .fleet import GATEWAY, SERVERS, Machine, booted, k3s_starts
from .inert.api import inert_release
from .installers import Installer, Peers, Slipway
from .measure import Cost

NODES, MANY_NODES = 5, 50
Timings = Iterator[tuple[str, Cost]]


def on_inert(kind: type[Installer], peers: Peers, rows: Collection[str], logs: Path) -> Timings:
    with _visit(kind, peers, NODES + ("add-agent" in rows), is_inert=True) as (installer, fleet):
        first = fleet[:NODES]
        yield "install", installer.run(first, logs / f"install-{kind.name}.log")
        for row, wanted in (("unchanged", first), ("add-agent", fleet)):
            if row in rows:
                before = k3s_starts(first)
                cost = installer.run(wanted, logs / f"{row}-{kind.name}.log")
                cost.restarts = sum(old != new for old, new in zip(before, k3s_starts(first), strict=True))
                yield row, cost


def on_stand_in(kind: type[Installer], peers: Peers, logs: Path) -> Timings:
    with _visit(kind, peers, NODES, is_inert=False) as (installer, fleet):
        yield "ready", installer.run(fleet, logs / f"ready-{kind.name}.log")


def on_many_hosts(peers: Peers, rounds: int, logs: Path) -> Timings:
    with _visit(Slipway, peers, MANY_NODES, is_inert=True) as (installer, fleet):
        for count in (NODES, MANY_NODES):
            installer.run(fleet[:count], logs / f"hosts-{count}-install.log")
            for _ in range(rounds):
                yield f"hosts-{count}", installer.run(fleet[:count], logs / f"hosts-{count}.log", with_memory=True)


@contextmanager
def _visit(
    kind: type[Installer], peers: Peers, count: int, is_inert: bool
) -> Iterator[tuple[Installer, list[Machine]]]:
    release, version = Path(os.environ["SLIPWAY_LAB_RELEASE"]), os.environ["SLIPWAY_LAB_VERSION"]
    folder = Path(tempfile.mkdtemp(dir=os.environ["SLIPWAY_LAB_DIR"]))
    with booted(count, folder) as fleet, ExitStack() as stack:
        if is_inert:
            servers = [machine.address for machine in fleet[:SERVERS]]
            release = stack.enter_context(inert_release(folder / "inert", version, GATEWAY, servers))
        installer = kind(peers, folder, release / version, is_inert)
        installer.prepare(fleet)
        yield installer, fleet
