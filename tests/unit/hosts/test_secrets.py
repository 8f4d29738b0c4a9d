"""A secret that is on a node, and no longer in the inventory, is known only by its shape."""

import pytest
from ansible_collections.slipway.k3s.plugins.plugin_utils._render.changes import file_changes
from ansible_collections.slipway.k3s.plugins.plugin_utils._render.redact import Redactor
from ansible_collections.slipway.k3s.plugins.plugin_utils._settings.export import secret_values

from tests.unit.hosts.seen import Planned, seen

OLD, NEW = "old-hush-hush", "new-hush-hush"
MIRRORS = {"mirrors": {"docker.io": {"endpoint": ["https://mirror.example.org"]}}}


def shown_of_change(before, after):
    facts = Planned({"s1": seen(1)}, **before).installed("s1")
    planned = Planned({"s1": facts}, **after)
    changes = file_changes(list(planned.files("s1").values()), facts)
    assert any(OLD in (change.before or "") for change in changes)
    redact = Redactor(secret_values(planned.settings))
    return "\n".join(redact(f"{change.before}\n{change.after}") for change in changes if not change.secret)


@pytest.mark.parametrize("key", ["password", "auth", "identity_token"])
def test_a_registry_login_that_is_taken_out_is_not_shown(key):
    login = {"configs": {"mirror.example.org": {"auth": {key: OLD}}}}
    assert OLD not in shown_of_change({"k3s_registries": MIRRORS | login}, {"k3s_registries": MIRRORS})


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        ("kube_kubeadm_apiserver_extra_args", "oidc-client-secret"),
        ("kube_kubeadm_apiserver_extra_args", "store.password"),
        ("k3s_service_env_vars", "SIGNING_KEY"),
        ("k3s_service_env_vars", "DB_PASSWORD"),
    ],
)
def test_a_secret_that_changes_is_shown_on_neither_side(variable, name):
    shown = shown_of_change({variable: {name: f'a "{OLD}'}}, {variable: {name: NEW}})
    assert name in shown
    assert "hush" not in shown


def test_an_argument_that_only_names_a_secret_is_shown():
    text = '  - "token-auth-file=/etc/tokens"\n  - "service-account-extend-token-expiration=false"\n'
    assert Redactor(())(text) == text


@pytest.mark.parametrize("text", ['{"etcd-arg": ["--auth-token=%s", "a=b"]}', "etcd-arg:\n- auth-token=%s\n- a=b"])
def test_an_argument_of_another_installer_is_hidden(text):
    assert Redactor(())(text % "hush") == text % "<secret>"
