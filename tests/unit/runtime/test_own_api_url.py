import pytest
from ansible_collections.slipway.k3s.plugins.plugin_utils._render.addresses import own_api_url

from tests.unit.settings.support import valid


@pytest.mark.parametrize(
    ("config", "url"),
    [
        ({}, "https://127.0.0.1:6443"),
        ({"bind-address": "0.0.0.0"}, "https://127.0.0.1:6443"),
        ({"bind-address": "::"}, "https://[::1]:6443"),
        ({"bind-address": "10.0.0.5", "https-listen-port": 7443}, "https://10.0.0.5:7443"),
    ],
)
def test_a_server_calls_its_api_where_it_listens(config, url):
    result = valid(k3s_server=config)
    assert own_api_url(result.settings, result.server) == url
