"""Fresh lab machines on one bridge, as every installer gets them."""

import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tests.lab import machines

from .measure import BenchError

T = TypeVar("T")

BRIDGE, NETWORK, USER = "bench0", "10.9.8", "debian"
GATEWAY = f"{NETWORK}.1"
SERVERS = 3
SSH_OPTIONS = "-F/dev/null -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oLogLevel=ERROR"
_READY_SECONDS = 180


@dataclass(frozen=True)
class Machine:
    number: int
    key: Path

    @property
    def is_server(self) -> bool:
        return self.number <= SERVERS

    @property
    def name(self) -> str:
        return f"{'server' if self.is_server else 'agent'}-{self.number}"

    @property
    def address(self) -> str:
        return f"{NETWORK}.{10 + self.number}"

    def power(self, verb: str) -> None:
        described = {"name": self.name, "bridge": BRIDGE, "address": f"{self.address}/24", "gateway": GATEWAY}
        described |= {"user": USER, "public_keys": [self.key.with_suffix(".pub").read_text().strip()]}
        machines.act(verb, described, wait=True)

    def sh(self, script: str, stdin: bytes = b"") -> str:
        shared = ["-oControlMaster=auto", "-oControlPersist=60", f"-oControlPath={self.key}-{self.number}"]
        ssh = ["ssh", *SSH_OPTIONS.split(), *shared, f"-i{self.key}", f"{USER}@{self.address}"]
        result = subprocess.run([*ssh, f"sudo sh -ec {shlex.quote(script)}"], input=stdin, capture_output=True)
        if result.returncode:
            raise BenchError(f"{self.name}: {script}: {result.stderr.decode()}")
        return result.stdout.decode()


@contextmanager
def booted(count: int, folder: Path) -> Iterator[list[Machine]]:
    bridge = f"link add {BRIDGE} type bridge\naddress add {GATEWAY}/24 dev {BRIDGE}\nlink set {BRIDGE} up\n"
    subprocess.run(["ip", "-batch", "-"], input=bridge, text=True, check=True)
    subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", folder / "key"], check=True)
    fleet = [Machine(number, folder / "key") for number in range(1, count + 1)]
    try:
        on_each(fleet, lambda machine: machine.power("start"))
        yield fleet
    finally:
        on_each(fleet, lambda machine: machine.power("delete"))
        subprocess.run(["ip", "link", "delete", BRIDGE], check=True)


def on_each(fleet: Sequence[Machine], action: Callable[[Machine], T]) -> list[T]:
    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(action, fleet))


def k3s_starts(fleet: Sequence[Machine]) -> list[str]:
    """An id for each machine that changes whenever k3s starts there."""
    return on_each(fleet, lambda machine: machine.sh("systemctl show --value -p InvocationID k3s k3s-agent"))


def await_ready(fleet: Sequence[Machine]) -> None:
    deadline = time.monotonic() + _READY_SECONDS
    while (listing := fleet[0].sh("k3s kubectl get nodes 2>&1 || true")).split().count("Ready") < len(fleet):
        if time.monotonic() > deadline:
            raise BenchError(f"{len(fleet)} nodes were not Ready {_READY_SECONDS} s after the playbook:\n{listing}")
        time.sleep(0.5)
