import shlex

from ansible_collections.slipway.k3s.plugins.plugin_utils._runtime.bastion import through_bastion

from tests.unit.settings.support import AGENT, SERVER, host


def test_members_go_through_the_bastion_with_its_own_login():
    login = {"ansible_user": "ops", "ansible_port": 2222, "ansible_ssh_private_key_file": "/keys/50% sure"}
    hosts = [
        host("bastion", ["bastion"], ansible_host="203.0.113.9", ansible_host_key_checking=False, **login),
        host("s1", SERVER, ansible_ssh_common_args="-4"),
        host("a1", AGENT, ansible_ssh_common_args="-J other"),
    ]
    hop = "ssh -W '[%h]:%p' -i '/keys/50%% sure' -o StrictHostKeyChecking=no ssh://ops@203.0.113.9:2222"
    found = through_bastion(hosts, {"s1", "a1"})
    assert {name: shlex.split(text) for name, text in found.items()} == {"s1": ["-4", "-o", f"ProxyCommand={hop}"]}


def test_nothing_is_set_without_a_bastion():
    assert through_bastion([host("s1", SERVER)], {"s1"}) == {}
