"""Runs one command in the lab, and removes all that it leaves."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.slipway.k3s.plugins.plugin_utils._problems import Refused
from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local import cgroups, host

from . import REPOSITORY, lock
from .prepare import prepare

FOLDER = Path("/var/lib/slipway-lab")
STATE = FOLDER / "state"
NAMESPACE = Path("/run/slipway-lab.net")
CGROUP = "lab"
# How long the command has to end by itself after a signal.
GRACE_SECONDS = 10


def run(command: list[str]) -> int:
    if "SLIPWAY_LAB_DIR" in os.environ:
        return _wait(["env", "--", *command], dict(os.environ))
    materials = prepare()
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= materials.environment() | {
        "SLIPWAY_LAB_DIR": str(FOLDER / "scratch"),
        "SLIPWAY_LAB_PYTHON": sys.executable,
        "SLIPWAY_STATE_DIR": str(STATE),
        # Molecule remembers that it has created machines, which must not outlive them.
        "MOLECULE_EPHEMERAL_DIRECTORY": str(FOLDER / "scratch/molecule"),
    }
    with lock.held() as descriptor, _janitor(descriptor):
        clean()
        FOLDER.mkdir()
        host.make_folders(FOLDER / "scratch")
        NAMESPACE.touch()
        host.run("unshare", f"--net={NAMESPACE}", "ip", "link", "set", "lo", "up")
        return _wait([*cgroups.launcher(CGROUP), "nsenter", f"--net={NAMESPACE}", "--", *command], environment)


def clean() -> None:
    """Links and firewall rules go with the namespace, and mounts with their machines."""
    # First, so that nothing starts another machine.
    cgroups.remove(cgroups.path(CGROUP))
    for group in machine_cgroups(STATE):
        cgroups.remove(group)
    while host.attempt("umount", "--lazy", NAMESPACE) is not None:
        pass
    NAMESPACE.unlink(missing_ok=True)
    host.remove_trees([FOLDER])


def machine_cgroups(state: Path) -> list[Path]:
    """Found without reading any record, which a test may have damaged."""
    return [link.readlink() for link in state.glob("clusters/*/machines/*/cgroup")]


@contextlib.contextmanager
def _janitor(lock_descriptor: int) -> Iterator[None]:
    """A process that cleans up when this one closes a pipe, as dying does. It holds the lock until it is done."""
    janitor = subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=REPOSITORY,
        stdin=subprocess.PIPE,
        pass_fds=[lock_descriptor],
        start_new_session=True,
    )
    try:
        yield
    finally:
        janitor.communicate()
    if janitor.returncode:
        raise Refused("Cleaning up failed; the next run tries again.")


def _wait(command: list[str], environment: dict[str, str]) -> int:
    process = subprocess.Popen(command, env=environment)

    def pass_on(number: int, _frame: object) -> None:
        # The terminal sends its interrupt to the command itself.
        if number != signal.SIGINT:
            process.send_signal(number)
        signal.alarm(GRACE_SECONDS)

    signal.signal(signal.SIGALRM, lambda *_: process.kill())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, pass_on)
    status = process.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.stdin.read()
    clean()
