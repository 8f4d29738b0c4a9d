"""Single stories on the model cluster."""

from dataclasses import replace

import pytest

from tests.unit.planner.playbook import Inventory, Run
from tests.unit.planner.world import Disk, World

SERVERS = ["server-1", "server-2", "server-3"]
AGENTS = ["agent-1", "agent-2"]


class Site:
    def __init__(self, names=(*SERVERS, *AGENTS), **settings):
        self.world, self.inventory = World(servers_linger=False), Inventory(frozenset(names), **settings)
        assert self.play().error is None

    def edit(self, add=(), drop=(), **settings):
        declared = self.inventory.declared.union(add).difference(drop)
        self.inventory = replace(self.inventory, declared=declared, **settings)

    def play(self, **options):
        return Run(self.world, self.inventory, **options).play()

    def lose(self, *names, wiped=False):
        for name in names:
            machine = self.world.machines[name]
            machine.process, machine.is_dead = None, not wiped
            machine.disk = Disk() if wiped else machine.disk


@pytest.fixture
def site():
    return Site()


def test_a_label_restarts_nothing(site):
    site.edit(tier="batch")
    assert site.play().restarted == []
    assert site.world.cluster.nodes["agent-1"].labels == {"tier": "batch"}


def test_a_setting_restarts_servers_singly_and_then_agents(site):
    site.edit(max_pods=50)
    assert site.play().restarted == [*SERVERS, *AGENTS]


@pytest.mark.parametrize("added", ["agent-3", "server-4"])
def test_a_new_node_restarts_no_other(site, added):
    site.edit(add=[added])
    assert site.play().restarted == [added]


def test_a_bad_setting_stops_at_the_first_server_and_is_taken_back(site):
    site.edit(is_bad=True)
    run = site.play()
    assert run.restarted == ["server-1"]
    assert "did not start" in run.error
    assert all(map(site.world.is_ready, site.world.machines))


def test_a_server_is_not_rolled_back_across_a_minor_version(site):
    site.edit(is_bad=True, version="v1.35.3+k3s1")
    run = site.play()
    assert run.done.index("Take the snapshot before-v1.35.3-k3s1") < run.done.index("Upgrade server-1")
    assert site.world.machines["server-1"].disk.version == "v1.35.3+k3s1"
    assert site.play().restarted == ["server-1"]
    assert site.world.has_quorum


def test_a_change_written_by_a_killed_run_gets_its_restart(site):
    site.edit(max_pods=50)
    killed = site.play(lasts=3)
    assert (killed.done[-1], killed.restarted) == ("Restart server-1", [])
    assert site.play().restarted == [*SERVERS, *AGENTS]


@pytest.mark.parametrize(
    ("running", "wanted", "advice"),
    [
        ("v1.34.3+k3s1", "v1.34.2+k3s1", "cannot be downgraded"),
        ("v1.34.3+k3s1", "v1.36.5+k3s1", "one minor at a time: 1.35, then 1.36"),
        ("v1.33.4+k3s1", "v1.34.3+k3s1", "Upgrade to v1.33.7+k3s3 or a later 1.33 first"),
    ],
)
def test_a_bad_upgrade_is_refused_with_the_path_to_take(running, wanted, advice):
    site = Site(version=running)
    site.edit(version=wanted)
    run = site.play()
    assert advice in run.error
    assert run.done == []


def test_removal_needs_confirm_before_anything_changes(site):
    site.edit(drop=["agent-2"], add=["agent-3"], max_pods=50)
    run = site.play()
    assert "would remove agent-2" in run.error
    assert run.done == []


def test_a_server_leaves_in_order_and_an_even_number_draws_a_warning(site):
    site.edit(drop=["server-2"])
    run = site.play(confirm=True)
    assert [step for step in run.done if step.endswith("server-2")] == [
        "Drain server-2",
        "Check that etcd can spare server-2",
        "Stop k3s on server-2",
        "Remove server-2",
        "Delete the machine of server-2",
    ]
    assert any("2 etcd members" in warning for warning in run.warnings)


def test_a_dead_server_can_be_swapped_for_a_new_one(site):
    site.lose("server-1")
    site.edit(drop=["server-1"], add=["server-4"])
    assert site.play(confirm=True).error is None
    assert set(site.world.cluster.members) == {"server-2", "server-3", "server-4"}


def test_three_servers_shrink_to_one_when_one_is_already_wiped(site):
    site.lose("server-2", wiped=True)
    site.edit(drop=["server-2", "server-3"])
    assert site.play(confirm=True).error is None
    assert set(site.world.cluster.members) == {"server-1"}


def test_a_server_with_no_login_loses_its_machine_before_its_membership(site):
    site.world.machines["server-3"].answers_ssh = False
    site.edit(drop=["server-3"])
    run = site.play(confirm=True)
    assert run.done.index("Delete the machine of server-3") < run.done.index("Remove server-3")
    assert set(site.world.cluster.members) == {"server-1", "server-2"}


def test_a_wiped_first_server_rejoins_without_confirm(site):
    cluster = site.world.cluster
    site.lose("server-1", wiped=True)
    assert site.play().restarted == ["server-1"]
    assert site.world.cluster is cluster
    assert site.world.is_voting("server-1")


def test_no_server_restarts_or_joins_while_one_is_away(site):
    site.lose("server-3")
    site.edit(add=["server-4"], max_pods=50)
    run = site.play()
    assert run.restarted == AGENTS
    assert "etcd takes no new member while server-3 is away" in run.error


def test_a_stopped_cluster_starts_together_even_with_servers_just_added(site):
    for machine in site.world.machines.values():
        machine.process = None
    site.edit(add=["server-4", "server-5"], drop=[])
    site.lose("server-3", wiped=True)
    run = site.play()
    assert "Start server-1, server-2" in run.done
    assert run.error is None


@pytest.mark.parametrize("wiped", [True, False])
def test_without_a_majority_nothing_changes_and_the_way_back_is_named(site, wiped):
    site.lose("server-1", "server-2", wiped=wiped)
    run = site.play(confirm=True)
    assert "restore playbook" in run.error
    assert run.done == []
