"""Runs the cloud's programs, each with a log, and sees that none outlives the lab."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .layout import LOG, LabError

# In a PID namespace of its own, a program's children end with it; and it ends with us, however we end.
CONTAINED = ("setpriv", "--pdeathsig", "KILL", "unshare", "--pid", "--kill-child")
Command = Sequence[str | Path]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def log_tail(name: str) -> str:
    path = LOG / f"{name}.log"
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    return "\n".join([f"The end of {path}:", *lines[-15:]])


def run(name: str, command: Command, environment: Mapping[str, str]) -> None:
    with (LOG / f"{name}.log").open("ab") as log:
        result = subprocess.run(
            [*CONTAINED, *command], env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=900
        )
    if result.returncode:
        raise LabError(f"{name} failed. {log_tail(name)}")


class Daemons:
    def __init__(self) -> None:
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Command, environment: Mapping[str, str]) -> None:
        with (LOG / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                [*CONTAINED, *command],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_for(self, name: str, ready: Callable[[], bool], seconds: float = 300) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            for other, process in self._running.items():
                if process.poll() is not None:
                    raise LabError(f"{other} ended while the lab waited for {name}. {log_tail(other)}")
            if time.monotonic() > deadline:
                raise LabError(f"{name} was not ready after {seconds:.0f} s. {log_tail(name)}")
            time.sleep(0.1)

    def join(self, name: str) -> None:
        self._running.pop(name).wait(timeout=120)

    def stop(self, *names: str) -> None:
        for name in names or list(self._running):
            process = self._running.pop(name)
            process.kill()
            process.wait()
