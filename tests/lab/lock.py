"""One lab at a time: its machines fill a small host, and it has one folder and one namespace."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local import host

from .prepare import say

LOCK = Path("/run/slipway-lab.lock")


@contextmanager
def held(path: Path = LOCK) -> Iterator[int]:
    """Take the lock, unless a process that started this one has it. Whoever inherits the descriptor holds it too."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if (pid := holder(path)) not in _ancestors():
                say(f"waiting for {_describe(pid)}")
                started = time.monotonic()
                fcntl.flock(file, fcntl.LOCK_EX)
                say(f"got the lock after {time.monotonic() - started:.0f} s")
        yield file.fileno()


def holder(path: Path = LOCK) -> int | None:
    if not path.exists():
        return None
    status = path.stat()
    file = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}"
    for line in host.read(Path("/proc/locks")).splitlines():
        # A waiter's line has an arrow in the second field.
        _, kind, _, _, pid, where, *_ = line.split()
        if (kind, where) == ("FLOCK", file):
            return int(pid)
    return None


def _ancestors() -> Iterator[int]:
    pid = os.getpid()
    while pid and (status := host.read(Path(f"/proc/{pid}/stat"))):
        yield pid
        pid = int(status.rpartition(")")[2].split()[1])


def _describe(pid: int | None) -> str:
    command = host.read(Path(f"/proc/{pid}/cmdline")).replace("\0", " ").strip()
    if not command:
        return "another lab to end"
    return f"process {pid} in {os.path.realpath(f'/proc/{pid}/cwd')}: {command[:200]}"
