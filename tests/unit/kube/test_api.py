from unittest.mock import Mock

import pytest
from ansible_collections.slipway.k3s.plugins.module_utils._kube import api as client
from ansible_collections.slipway.k3s.plugins.module_utils._kube.api import NODES, ApiError


def test_a_list_is_read_to_its_last_page_or_not_at_all(api):
    for name in "abcde":
        api.add_node(name)
    assert [node["metadata"]["name"] for node in api.items(NODES)] == list("abcde")

    api.intercept = Mock(side_effect=[None, (410, {"message": "the token is too old"})])
    with pytest.raises(ApiError, match="410 the token is too old"):
        list(api.items(NODES))


def test_an_election_is_waited_out(api):
    api.add_node("a")
    api.intercept = Mock(side_effect=[(0, "refused"), (503, ""), (429, ""), None])
    assert api.get(f"{NODES}/a") == api.node("a")


@pytest.mark.parametrize(("status", "tries"), [(0, 61), (500, 61), (403, 1)])
def test_a_server_that_stays_away_or_refuses_is_an_error_and_never_a_missing_object(api, status, tries):
    api.intercept = Mock(return_value=(status, "the cause"))
    with pytest.raises(ApiError, match="the cause"):
        api.get(f"{NODES}/a")
    assert api.intercept.call_count == tries


@pytest.mark.parametrize("content", ["", "server: https://127.0.0.1:1\ncertificate-authority-data: c2VjcmV0\n"])
def test_a_damaged_kubeconfig_is_named_and_not_quoted(monkeypatch, tmp_path, content):
    (tmp_path / "k3s.yaml").write_text(content)
    monkeypatch.setattr(client, "KUBECONFIG", str(tmp_path / "k3s.yaml"))
    with pytest.raises(ApiError, match=r"k3s\.yaml is missing or damaged \(\w+\): is this a server\?$"):
        client.Api()
