"""`python -m tests.bench`: times the collection and its peers. See docs/speed.md."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tests.lab import session

from . import clusters, planning
from .installers import INSTALLERS, K3sAnsible, Peers, PyratLabs, peer_collections
from .measure import BenchError
from .results import GROWTHS, OURS, RACES, Results

CLOUDS = ("openstack", "azure")
ROWS = (*RACES, *GROWTHS, *CLOUDS)
IN_THE_LAB = {*RACES, "hosts"}
INTERRUPTED = 128  # plus the signal's number
# Each peer's option, the variable that sets it too, a file that the path holds, and what it is.
PATHS = (
    ("--k3s-ansible", "K3S_ANSIBLE", "playbooks/site.yml", "a checkout of k3s-io/k3s-ansible"),
    ("--install-script", "K3S_INSTALL_SCRIPT", "", "k3s's install.sh, which k3s-ansible runs"),
    ("--pyratlabs", "PYRATLABS_ROLE", "tasks/main.yml", "a checkout of PyratLabs/ansible-role-k3s"),
)


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description="Exits 1 if a target is missed.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="samples of each figure (3)")
    parser.add_argument("--only", action="append", choices=INSTALLERS, help="time only this installer; repeatable")
    parser.add_argument("--save", type=Path, metavar="FILE", help="add the samples to those in this JSON file")
    parser.add_argument("--logs", type=Path, metavar="DIR", help="where the playbooks' output goes")
    for option, variable, inside, what in PATHS:
        given = os.environ.get(variable) or None
        parser.add_argument(option, type=partial(_path, inside, what), default=given, help=f"{what} (${variable})")
    options = parser.parse_args(words)
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}: choose from {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.k3s_ansible and not options.install_script:
        parser.error("k3s-ansible needs --install-script: the lab cannot reach get.k3s.io")
    paths = {OURS: True, K3sAnsible.name: options.k3s_ansible, PyratLabs.name: options.pyratlabs}
    if missing := [name for name in options.only or () if not paths[name]]:
        parser.error(f"give the path of {missing[0]}'s checkout")
    options.only = options.only or [name for name, path in paths.items() if path]
    options.rows = options.rows or list(ROWS)
    return options


def visits(options: argparse.Namespace, logs: Path) -> Iterator[tuple[str, Callable[[], clusters.Timings]]]:
    """The installers take turns, so that a drift in the host's speed falls on all alike."""
    rows, peers = set(options.rows), Peers(options.k3s_ansible, options.install_script, options.pyratlabs)
    for name in options.only * options.rounds:
        if rows & {"install", "unchanged", "add-agent"}:
            yield name, partial(clusters.on_inert, INSTALLERS[name], peers, rows, logs)
        if "ready" in rows:
            yield name, partial(clusters.on_stand_in, INSTALLERS[name], peers, logs)
    if "hosts" in rows:
        yield OURS, partial(clusters.on_many_hosts, peers, options.rounds, logs)
    if "planning" in rows:
        yield OURS, partial(planning.timings, options.rounds, logs)


def measure(options: argparse.Namespace) -> bool:
    """Whether all ran and no target was missed. A failed visit does not end the others."""
    results = Results.so_far(options.save)
    logs, has_failed = options.logs or Path(tempfile.mkdtemp(prefix="slipway-bench-")), False
    logs.mkdir(parents=True, exist_ok=True)
    for name, visit in visits(options, logs):
        try:
            for row, cost in visit():
                print(f"{row}, {name}: {cost.seconds:.1f} s, {cost.tasks} tasks, {cost.changes} changes", flush=True)
                results.add(row, name, cost)
                if options.save:
                    results.save(options.save)
        except BenchError as error:
            print(f"{name}: {error}", file=sys.stderr)
            has_failed = True
    print(f"\n{results.tables()}\n\nThe playbooks' output is in {logs}.", flush=True)
    return not (has_failed or results.has_miss)


def main(words: list[str]) -> int:
    options = parse(words)
    own_rows = [row for row in options.rows if row not in CLOUDS]
    is_inner = "SLIPWAY_BENCH_INNER" in os.environ
    passed = True
    if IN_THE_LAB & set(own_rows) and "SLIPWAY_LAB_DIR" not in os.environ:
        if options.only != [OURS]:
            peer_collections()
        status = session.run(["env", "SLIPWAY_BENCH_INNER=1", sys.executable, "-m", "tests.bench", *words])
        if status >= INTERRUPTED:  # the lab takes the signals, so only its status tells of one
            return status
        passed = not status
    elif own_rows:
        passed = measure(options)
    if "openstack" in options.rows and not is_inner:
        passed &= _passes("openstack", options.rounds, *([options.save.absolute()] if options.save else []))
    if "azure" in options.rows and not is_inner:
        passed &= _passes("azure")
    return int(not passed)


def _passes(cloud: str, *arguments: object) -> bool:
    return not subprocess.run([sys.executable, "-m", f"tests.bench.{cloud}", *map(str, arguments)]).returncode


def _path(inside: str, what: str, text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if not (path / inside).is_file():
        raise argparse.ArgumentTypeError(f"{path} is not {what}")
    return path


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (BenchError, session.Refused) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED + signal.SIGINT)
