"""Times Heat, a plain openstack.cloud playbook and slipway.k3s as each builds five servers on the lab's cloud."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import jinja2
import openstack
import yaml

from tests.bench.measure import BenchError, Cost, stopwatch
from tests.bench.results import CLOUD_RACES, HEAT, OURS, PLAYBOOK, Results
from tests.lab.openstack import control
from tests.lab.openstack.install import build_once, install, pip_install
from tests.lab.openstack.layout import CACHE, PYTHON, REPOSITORY, LabError

HERE = Path(__file__).parent
VENV = CACHE / "bench"


def install_clients() -> None:
    subprocess.run([PYTHON / "bin/python", "-m", "venv", "--without-pip", VENV], check=True)
    pip_install(VENV / "bin/python", HERE / "requirements.txt")


def run(project: str, *command: str | Path, stdin: str = "") -> None:
    environment = os.environ | {"OS_CLOUD": project, "ANSIBLE_CONFIG": str(REPOSITORY / "ansible.cfg")}
    result = subprocess.run(command, cwd=REPOSITORY, env=environment, input=stdin, capture_output=True, text=True)
    if result.returncode:
        raise LabError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")


def tools(public_key: str) -> dict[str, Callable[[str], None]]:
    """Each runs as a user would start it, so the time of its process counts."""
    topology = yaml.safe_load((HERE / "topology.yml").read_text())
    template = jinja2.Template((HERE / "heat.yml.j2").read_text()).render(topology, public_key=public_key)
    variables = json.dumps({"public_key": public_key, "ansible_python_interpreter": str(VENV / "bin/python")})
    playbook = (VENV / "bin/ansible-playbook", "-ilocalhost,", "-clocal", "-e", variables)
    return {
        OURS: lambda project: run(project, *playbook, HERE / "slipway.yml"),
        HEAT: lambda project: run(project, VENV / "bin/python", HERE / "heat_stack.py", stdin=template),
        PLAYBOOK: lambda project: run(project, *playbook, HERE / "openstack_cloud.yml"),
    }


def measure(tool: Callable[[str], None], project: str) -> Cost:
    control.reset()
    stop = stopwatch()
    tool(project)
    return Cost(*stop(), len(control.requests()), len(control.writes()))


def census(project: str) -> dict[str, int]:
    with openstack.connect(cloud=f"{project}-direct") as cloud:
        own = {"project_id": cloud.current_project_id}
        found = {
            "active servers": cloud.compute.servers(status="ACTIVE"),
            "subnets": cloud.network.subnets(**own),
            "routers": cloud.network.routers(**own),
            "ports": cloud.network.ports(**own),
            "security groups": cloud.network.security_groups(**own),
            "ingress rules": cloud.network.security_group_rules(direction="ingress", **own),
            "floating IPs": cloud.network.ips(status="ACTIVE", **own),
        }
        return {kind: len(list(items)) for kind, items in found.items()}


def benchmark(rounds: int, save: Path | None) -> int:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "bench", "-f", f"{folder}/k"], check=True)
        contenders = tools(Path(folder, "k.pub").read_text().strip())
    # Services and clients load much on first use. These two builds pay for that, and are not timed.
    for name in (HEAT, OURS):
        contenders[name](control.new_project())
    results, built = Results.so_far(save), {}
    for name in [*contenders] * rounds:
        project = control.new_project()
        for row in CLOUD_RACES:
            results.add(row, name, cost := measure(contenders[name], project))
            print(f"{row}, {name}: {cost.seconds:.1f} s, {cost.tasks} requests, {cost.changes} writes", flush=True)
        built[name] = census(project)
        if built[name] != built[OURS]:
            raise LabError(f"The tools did not build the same, so the times do not compare:\n{yaml.safe_dump(built)}")
        if save:
            results.save(save)
    print(f"\n{results.tables()}")
    return int(results.has_miss)


def main(rounds: str = "1", save: str | None = None) -> int:
    """`python -m tests.bench openstack` has checked the arguments."""
    if "SLIPWAY_LAB_OPENSTACK" in os.environ:
        return benchmark(int(rounds), Path(save) if save else None)
    install()
    build_once(VENV, (HERE / "requirements.txt").read_text(), install_clients)
    lab = [sys.executable, "-m", "tests.lab.openstack", "run", "--services", "heat", "--"]
    return subprocess.run([*lab, sys.executable, "-m", "tests.bench.openstack", *sys.argv[1:]]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except (LabError, BenchError) as error:
        sys.exit(str(error))
