"""Runs a playbook and measures its time, its memory, and how busy the rest of the host was meanwhile."""

import contextlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.lab import session

FORKS = 20
_SAMPLE_SECONDS = 0.5


class BenchError(Exception):
    """A run failed or did not do its work, so its time means nothing."""


@dataclass
class Cost:
    seconds: float
    other_cores: float  # kept busy by programs that are no part of the benchmark
    tasks: int  # that ran on the busiest host; on a cloud, the client's requests
    changes: int  # on a cloud, the requests that write
    mebibytes: int | None = None
    restarts: int | None = None
    controller_seconds: float = 0  # of processor time, which other load hardly changes


def play(
    arguments: Sequence[object],
    settings: Mapping[str, object],
    log: Path,
    *,
    with_memory: bool = False,
    then: Callable[[], None] = lambda: None,
) -> Cost:
    """`settings` are Ansible's variables without their prefix. The time of `then` counts too."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    environment |= {f"ANSIBLE_{name}": str(value) for name, value in {"FORKS": FORKS, **settings}.items()}
    command = [Path(sys.executable).with_name("ansible-playbook"), *map(str, arguments)]
    peak, spent, stop = 0, sum(os.times()[2:4]), stopwatch()
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process,
    ):
        while with_memory and process.poll() is None:
            peak = max(peak, _kibibytes(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLE_SECONDS)
    text = log.read_text()
    if process.returncode:
        raise BenchError(f"The playbook failed. The end of {log}:\n{text[-3000:]}")
    then()
    seconds, other_cores = stop()
    recap = [(int(ok), int(changed)) for ok, changed in re.findall(r": ok=(\d+) +changed=(\d+)", text)]
    return Cost(
        seconds=seconds,
        other_cores=other_cores,
        tasks=max(ok for ok, _ in recap),
        changes=sum(changed for _, changed in recap),
        mebibytes=peak // 1024 if with_memory else None,
        controller_seconds=round(sum(os.times()[2:4]) - spent, 2),
    )


def stopwatch() -> Callable[[], tuple[float, float]]:
    """Call what it returns for the seconds since, and the cores that other programs kept busy."""
    others, started = _others_seconds(), time.monotonic()

    def stop() -> tuple[float, float]:
        seconds = time.monotonic() - started
        return round(seconds, 2), round(max(0, _others_seconds() - others) / seconds, 2)

    return stop


def _others_seconds() -> float:
    """The host's processor time, less the lab's or else this program's."""
    user, nice, system, _, _, irq, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    everyone = (user + nice + system + irq + soft) / os.sysconf("SC_CLK_TCK")
    if "SLIPWAY_LAB_DIR" not in os.environ:
        return everyone - sum(os.times()[:4])
    groups = [session.cgroups.path(session.CGROUP), *session.machine_cgroups(session.STATE)]
    return everyone - sum(int((group / "cpu.stat").read_text().split()[1]) for group in groups) / 1e6


def _kibibytes(root: int) -> int:
    """Of a process and its descendants. Forks share most pages, so each counts for its share (PSS)."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            children.setdefault(int(stat.read_text().rpartition(")")[2].split()[1]), []).append(int(stat.parent.name))
    total, family = 0, [root]
    for pid in family:
        family += children.get(pid, [])
        with contextlib.suppress(OSError):
            total += sum(map(int, re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)))
    return total
