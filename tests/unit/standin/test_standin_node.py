import json
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path

import pytest

from tests.lab.standin.k3s import crictl
from tests.lab.standin.k3s.balancer import Balancer
from tests.lab.standin.k3s.flannel import Flannel, Peer
from tests.lab.standin.k3s.host import Interface

NEAR = Peer(IPv4Network("10.42.1.0/24"), "10.0.0.2", "02:00:00:00:00:02")
FAR = Peer(IPv4Network("10.42.2.0/24"), "10.0.9.2", "02:00:00:00:00:03")


def flannel(**backend):
    link = Interface("eth0", IPv4Interface("10.0.0.1/24"), 1500)
    return Flannel("a", IPv4Network("10.42.0.0/16"), backend, link, "10.0.0.1", Path())


@pytest.mark.parametrize(
    ("backend", "mtu", "direct"),
    [
        ({"Type": "vxlan"}, 1450, []),
        ({"Type": "vxlan", "MTU": 1400, "DirectRouting": True}, 1350, [NEAR]),
        ({"Type": "host-gw"}, 1500, [NEAR, FAR]),
    ],
)
def test_the_backend_decides_the_mtu_and_who_is_reached_directly(backend, mtu, direct):
    network = flannel(**backend)
    assert (network.mtu, list(filter(network.is_direct, (NEAR, FAR)))) == (mtu, direct)


def test_a_departed_peer_loses_its_route_before_others_get_theirs():
    assert flannel(Type="vxlan", VNI=7).route_commands({NEAR}, {FAR}) == [
        "route del 10.42.2.0/24",
        "neigh replace 10.42.1.0 lladdr 02:00:00:00:00:02 dev flannel.7 nud permanent",
        "route replace 10.42.1.0/24 via 10.42.1.0 dev flannel.7 onlink",
    ]


def test_only_other_nodes_with_the_same_backend_are_peers():
    def node(kind):
        notes = {"backend-type": kind, "backend-data": json.dumps({"VtepMAC": NEAR.mac}), "public-ip": NEAR.address}
        annotations = {f"flannel.alpha.coreos.com/{key}": value for key, value in notes.items()}
        return {"metadata": {"annotations": annotations}, "spec": {"podCIDR": str(NEAR.subnet)}}

    assert flannel(Type="vxlan").peers({"a": node("vxlan"), "b": node("host-gw"), "c": {"metadata": {}}}) == set()
    assert flannel(Type="vxlan").peers({"b": node("vxlan")}) == {NEAR}


def test_the_balancer_stays_with_its_server_and_remembers_the_rest(tmp_path):
    state = tmp_path / "balancer.json"
    balancer = Balancer("https://b:1", state)
    balancer.learn(["a:1", "b:1"])
    assert balancer.candidates() == ["b:1", "a:1"]
    balancer.demote("b:1")
    balancer.learn([])
    assert balancer.candidates() == ["a:1", "b:1"]
    assert Balancer("https://b:1", state).candidates() == ["a:1", "b:1"]
    assert Balancer("https://c:1", state).candidates() == ["c:1"]


def test_protobuf_fields_are_decoded():
    assert crictl.decode(b"\x0a\x01a\x0a\x00\x20\xac\x02") == {1: [b"a", b""], 4: [300]}
