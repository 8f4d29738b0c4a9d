"""Servers are machines, and their network obeys Neutron. Needs --machines."""

import base64
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.lab.openstack import control
from tests.lab.waiting import eventually

QUICKLY = {"interval": 0.3, "wait": 90}
USER_DATA = "#cloud-config\nwrite_files: [{path: /etc/greeting, content: hello}]\n"
LEFT, RIGHT, VIRTUAL = "10.9.0.11", "10.9.0.12", "10.9.0.100"


@pytest.fixture(scope="module")
def site(cloud, tmp_path_factory):
    """Two machines behind a router. Each has a floating IP, and admits SSH from the controller."""
    key = tmp_path_factory.mktemp("ssh") / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    cloud.compute.create_keypair(name="key", public_key=key.with_suffix(".pub").read_text())
    neutron = cloud.network
    public = neutron.find_network("public").id
    network = neutron.create_network(name="own")
    subnet = neutron.create_subnet(network_id=network.id, ip_version=4, cidr="10.9.0.0/24")
    router = neutron.create_router(external_gateway_info={"network_id": public})
    neutron.add_interface_to_router(router, subnet=subnet.id)
    group = neutron.create_security_group(name="own")
    ssh = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "203.0.113.1/32"}
    neutron.create_security_group_rule(security_group_id=group.id, direction="ingress", **ssh)
    site = SimpleNamespace(key=key, router=router, group=group, ports={}, floating={}, servers={})
    for address in (LEFT, RIGHT, VIRTUAL):
        port = neutron.create_port(
            network_id=network.id, fixed_ips=[{"ip_address": address}], security_group_ids=[group.id]
        )
        site.ports[address] = port
        site.floating[address] = neutron.create_ip(floating_network_id=public, port_id=port.id).floating_ip_address
    for name, address in (("left", LEFT), ("right", RIGHT)):
        site.servers[address] = cloud.compute.create_server(
            name=name,
            flavor_id=cloud.compute.find_flavor("m1.small").id,
            image_id=cloud.image.find_image("debian-13").id,
            networks=[{"port": site.ports[address].id}],
            key_name="key",
            user_data=base64.b64encode(USER_DATA.encode()).decode(),
        )
    for address, server in site.servers.items():
        cloud.compute.wait_for_server(server, **QUICKLY)
        eventually(lambda address=address: run(site, address, "hostname"))
    yield site
    for server in site.servers.values():
        cloud.compute.delete_server(server)
        cloud.compute.wait_for_delete(server, **QUICKLY)


def run(site, address, command):
    """The output of a command, run through the address's floating IP; None if it fails."""
    options = ("BatchMode=yes", "ConnectTimeout=2", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null")
    ssh = ["ssh", "-Fnone", "-i", site.key, *(f"-o{option}" for option in options), f"debian@{site.floating[address]}"]
    result = subprocess.run([*ssh, command], capture_output=True, text=True, timeout=30)
    return None if result.returncode else result.stdout.strip()


def pings(site, source, target):
    control.settle_network()
    return run(site, source, f"sudo ping -c1 -W1 {target}") is not None


@contextmanager
def admitted(cloud, site, **rule):
    made = cloud.network.create_security_group_rule(security_group_id=site.group.id, direction="ingress", **rule)
    yield
    cloud.network.delete_security_group_rule(made)


def allow(cloud, site, address, *pairs):
    cloud.network.update_port(site.ports[address].id, allowed_address_pairs=[{"ip_address": pair} for pair in pairs])


def test_a_machine_has_its_name_user_data_and_mtu(site):
    assert run(site, LEFT, "hostname; cat /sys/class/net/eth0/mtu /etc/greeting").split() == ["left", "1450", "hello"]


def test_the_controller_has_no_route_to_a_fixed_address(site):
    assert subprocess.run(["ip", "route", "get", LEFT], capture_output=True).returncode != 0


def test_members_reach_each_other_only_by_a_rule(cloud, site):
    with admitted(cloud, site, protocol="udp", remote_group_id=site.group.id):
        assert not pings(site, LEFT, RIGHT)
    with admitted(cloud, site, protocol="icmp", remote_group_id=site.group.id):
        assert pings(site, LEFT, RIGHT)
    assert not pings(site, LEFT, RIGHT)


def test_traffic_to_a_floating_ip_comes_from_the_senders(cloud, site):
    with admitted(cloud, site, protocol="icmp", remote_group_id=site.group.id):
        assert not pings(site, LEFT, site.floating[RIGHT])
    with admitted(cloud, site, protocol="icmp", remote_ip_prefix=f"{site.floating[LEFT]}/32"):
        assert pings(site, LEFT, site.floating[RIGHT])


def test_a_floating_ip_follows_a_virtual_address_that_is_paired(cloud, site):
    run(site, LEFT, f"sudo ip address add {VIRTUAL}/32 dev eth0")
    assert run(site, VIRTUAL, "hostname") is None
    for address in (LEFT, RIGHT):
        allow(cloud, site, address, VIRTUAL)
    assert eventually(lambda: run(site, VIRTUAL, "hostname")) == "left"
    run(site, LEFT, f"sudo ip address delete {VIRTUAL}/32 dev eth0")
    # Asking for the router from the new address tells it of the move.
    announce = f"sudo ip neighbour flush all; sudo ping -c1 -W1 -I {VIRTUAL} 10.9.0.1"
    run(site, RIGHT, f"sudo ip address add {VIRTUAL}/32 dev eth0; {announce}")
    assert eventually(lambda: run(site, VIRTUAL, "hostname")) == "right"


def test_the_router_follows_its_extra_routes(cloud, site):
    run(site, RIGHT, "sudo ip address add 10.42.1.1/32 dev lo")
    allow(cloud, site, RIGHT, "10.42.1.0/24")
    with admitted(cloud, site, protocol="icmp"):
        assert not pings(site, LEFT, "10.42.1.1")
        cloud.network.update_router(site.router.id, routes=[{"destination": "10.42.1.0/24", "nexthop": RIGHT}])
        assert pings(site, LEFT, "10.42.1.1")


def test_power_off_on_and_reboot(cloud, site):
    def boot_id():
        return eventually(lambda: run(site, LEFT, "cat /proc/sys/kernel/random/boot_id"))

    server, boots = site.servers[LEFT], {boot_id()}
    cloud.compute.stop_server(server)
    cloud.compute.wait_for_server(cloud.compute.get_server(server.id), status="SHUTOFF", **QUICKLY)
    assert run(site, LEFT, "hostname") is None
    for act in (cloud.compute.start_server, lambda server: cloud.compute.reboot_server(server, "HARD")):
        act(server)
        cloud.compute.wait_for_server(cloud.compute.get_server(server.id), **QUICKLY)
        boots.add(boot_id())
    assert len(boots) == 3
