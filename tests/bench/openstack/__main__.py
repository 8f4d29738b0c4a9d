"""Times Heat, a plain openstack.cloud playbook and slipway.k3s as each builds five servers on the lab's cloud."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jinja2
import openstack
import yaml

from tests.lab.openstack import control
from tests.lab.openstack.install import build_once, install, pip_install
from tests.lab.openstack.layout import CACHE, PYTHON, REPOSITORY, LabError

HERE = Path(__file__).parent
VENV = CACHE / "bench"
OURS, HEAT, PLAYBOOK = "slipway.k3s", "Heat", "openstack.cloud"
# The peer, the step, and how many times as fast as the peer slipway.k3s has to be.
TARGETS = ((HEAT, "create", 1), (PLAYBOOK, "create", 4), (PLAYBOOK, "unchanged", 7))


class Cost(NamedTuple):
    seconds: float
    requests: int
    writes: int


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
    began = time.monotonic()
    tool(project)
    return Cost(time.monotonic() - began, len(control.requests()), len(control.writes()))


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


def benchmark() -> int:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "bench", "-f", f"{folder}/k"], check=True)
        contenders = tools(Path(folder, "k.pub").read_text().strip())
    # Services and clients load much on first use. These two builds pay for that, and are not timed.
    for name in (HEAT, OURS):
        contenders[name](control.new_project())
    costs, built = {}, {}
    print(f"{'':16}{'step':10}{'seconds':>8}{'requests':>10}{'writes':>8}")
    for name, tool in contenders.items():
        project = control.new_project()
        for step in ("create", "unchanged"):
            cost = costs[name, step] = measure(tool, project)
            print(f"{name:16}{step:10}{cost.seconds:8.1f}{cost.requests:10}{cost.writes:8}", flush=True)
        built[name] = census(project)
    missed = False
    for peer, step, target in TARGETS:
        ratio = costs[peer, step].seconds / costs[OURS, step].seconds
        missed |= ratio < target
        print(f"{step}: {ratio:.1f} times as fast as {peer} (target {target}{', missed' if ratio < target else ''})")
    if any(counts != built[OURS] for counts in built.values()):
        raise LabError(f"The tools did not build the same, so the times do not compare:\n{yaml.safe_dump(built)}")
    return int(missed)


def main() -> int:
    if "SLIPWAY_LAB_OPENSTACK" in os.environ:
        return benchmark()
    install()
    build_once(VENV, (HERE / "requirements.txt").read_text(), install_clients)
    lab = [sys.executable, "-m", "tests.lab.openstack", "run", "--services", "heat", "--"]
    return subprocess.run([*lab, sys.executable, "-m", "tests.bench.openstack"]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(str(error))
