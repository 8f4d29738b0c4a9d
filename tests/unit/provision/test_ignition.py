import json

from ansible_collections.slipway.k3s.plugins.plugin_utils._provision.machine_options import _ignition
from ansible_collections.slipway.k3s.plugins.plugin_utils._provision.spec import Login


def test_a_key_that_is_listed_twice_is_given_once():
    config = json.loads(_ignition("a", Login("ops", ("ssh-ed25519 B", "ssh-ed25519 A", "ssh-ed25519 B"))))
    assert config["passwd"]["users"] == [{"name": "ops", "sshAuthorizedKeys": ["ssh-ed25519 B", "ssh-ed25519 A"]}]
