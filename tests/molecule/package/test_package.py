"""From the installed package and a copied example to a cluster, with no clone and no ansible.cfg."""

import os
import shutil
from pathlib import Path

import pytest
import yaml

from tests.molecule.harness import Cluster
from tests.package.collection import User, build, clone

SCRATCH = Path(os.environ["SLIPWAY_LAB_DIR"])
FOLDER = SCRATCH / "empty"
NODES = ["demo-agent-1", "demo-server-1"]
LAB = {
    "local_outbound": False,
    "local_image": os.environ["SLIPWAY_LAB_IMAGE"],
    "kube_version": os.environ["SLIPWAY_LAB_VERSION"],
    "k3s_release_dir": os.environ["SLIPWAY_LAB_RELEASE"],
    "k3s_preflight_skip": ["cgroups"],
}


@pytest.fixture(scope="module")
def repository():
    return clone(SCRATCH / "repository")


@pytest.fixture(scope="module")
def from_tarball(repository):
    return User(SCRATCH / "tarball-home").install(build(repository, SCRATCH))


@pytest.fixture(scope="module")
def from_git(repository):
    return User(SCRATCH / "git-home").install(f"git+file://{repository}")


@pytest.fixture(scope="module")
def cluster(from_tarball):
    inventory = shutil.copytree(from_tarball.collection / "inventories/local", FOLDER / "demo")
    definition = yaml.safe_load((inventory / "cluster.yml").read_text())
    for pool in definition["pools"].values():
        pool["count"] = 1
    (inventory / "cluster.yml").write_text(yaml.safe_dump(definition))
    (inventory / "group_vars/all/lab.yml").write_text(yaml.safe_dump(LAB))
    return Cluster(inventory)


def play(user, playbook, *arguments):
    return user.run("ansible-playbook", "-i", "demo", playbook, *arguments, cwd=FOLDER)


def test_site_builds_the_cluster_from_the_tarball(from_tarball, cluster):
    assert "config file = None" in from_tarball.run("ansible", "--version", cwd=FOLDER)
    assert "Proof passed" in play(from_tarball, "slipway.k3s.site")
    assert cluster.ready_nodes() == NODES
    assert [path.name for path in FOLDER.iterdir()] == ["demo"]


def test_the_roles_from_git_serve_a_playbook_of_the_users_own(from_git, cluster):
    starts = cluster.k3s_starts()
    play(from_git, shutil.copy(Path(__file__).with_name("own-playbook.yml"), FOLDER))
    assert [node["metadata"]["labels"].get("team") for node in cluster.nodes().values()] == ["platform"] * 2
    assert [cluster.ssh(node, "cat /etc/motd") for node in NODES] == NODES
    assert cluster.k3s_starts() == starts


def test_destroy_deletes_the_machines(from_tarball, cluster):
    play(from_tarball, "slipway.k3s.destroy", "-e", "confirm=demo")
    assert {host["node_state"] for host in Cluster(cluster.inventory).hosts.values()} == {"planned"}
