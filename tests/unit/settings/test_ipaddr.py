import pytest
from ansible.errors import AnsibleFilterError

from playbooks.filter_plugins.ipaddr import ipaddr


@pytest.mark.parametrize(("index", "address"), [(1, "10.233.0.1"), (3, "10.233.0.3"), ("300", "10.233.1.44")])
def test_kubespray_expression(index, address):
    assert ipaddr(ipaddr(ipaddr("10.233.0.0/18", "net"), index), "address") == address


@pytest.mark.parametrize(
    ("value", "query", "answer"),
    [
        ("10.0.0.0/24", -1, "10.0.0.255/24"),
        ("10.0.0.0/24", 256, False),
        ("10.0.0.0/24", "address", None),
        ("10.0.0.5/24", "net", None),
        ("10.0.0.5/24", "subnet", "10.0.0.0/24"),
        ("10.0.0.5/24", "network", "10.0.0.0"),
        ("10.0.0.5/24", "netmask", "255.255.255.0"),
        ("10.0.0.5/24", "prefix", 24),
        ("10.0.0.5/24", "size", 256),
        ("10.0.0.5", 3, "10.0.0.5"),
        ("fd00::/112", 10, "fd00::a/112"),
        ("nonsense", "", False),
        (None, 1, False),
        (["10.0.0.1", "x"], "", ["10.0.0.1"]),
    ],
)
def test_queries(value, query, answer):
    assert ipaddr(value, query) == answer


def test_another_query_is_refused():
    with pytest.raises(AnsibleFilterError, match=r"ansible\.utils\.ipaddr"):
        ipaddr("10.0.0.0/8", "revdns")
