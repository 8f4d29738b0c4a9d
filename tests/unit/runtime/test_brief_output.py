"""What a default run prints."""

import re

import pytest

from tests.unit.settings.test_through_ansible import playbook


@pytest.fixture
def inventory(tmp_path):
    """Its nodes are only planned, so nothing is contacted."""
    hosts = "[kube_control_plane]\ns1\ns2\ns3\n[kube_node]\na1\n[all:vars]\nnode_state=planned\n"
    (tmp_path / "hosts.ini").write_text(hosts)
    return tmp_path / "hosts.ini"


def sections(output):
    """What stands under each task's heading."""
    parts = re.split(r"(?m)^TASK \[slipway\.k3s\.\w+ : (.*)\] \*+$", output.partition("PLAY RECAP")[0])
    return {title: text.strip() for title, text in zip(parts[1::2], parts[2::2], strict=True)}


def test_a_refusal_is_shown_once_and_blames_no_node(inventory):
    run = playbook("playbooks/render.yml", "-i", inventory, "-e", "kube_version=latest", passes=False)
    assert (run.stdout + run.stderr).count("The settings are not valid") == 1
    assert sections(run.stdout)["Read the settings"].startswith("fatal: [controller]: The settings are not valid")
    assert "Origin:" not in run.stdout + run.stderr


def test_progress_stands_under_its_own_heading_and_bookkeeping_gets_none(inventory):
    shown = sections(playbook("site.yml", "-i", inventory, "--check", "--diff").stdout)
    assert "Found the cluster on s1" in shown["Plan"]
    assert shown["Compare the settings with the live cluster"] == ""
    assert shown["Join s3"].endswith("changed: [s3]")
    assert [title for title in shown if re.search("Validating|Release|kubeconfigs|Carry out", title)] == []


def test_check_mode_shows_the_first_servers_files_once(inventory):
    shown = sections(playbook("site.yml", "-i", inventory, "--check", "--diff").stdout)
    assert "+ExecStart=" in shown["Found the cluster on s1"]
    assert "+ExecStart=" not in shown["Settle s1"]
    assert "-cluster-init: true" in shown["Settle s1"]
