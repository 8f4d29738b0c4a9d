"""Each service does its work for a plain member."""

import pytest
from openstack.exceptions import ResourceFailure

from tests.lab.openstack import control

QUICKLY = {"interval": 0.3, "wait": 60}


@pytest.fixture(scope="module")
def subnet(cloud):
    network = cloud.network.create_network(name="own")
    return cloud.network.create_subnet(network_id=network.id, ip_version=4, cidr="10.9.0.0/24")


def boot(cloud, subnet, name, **options):
    options.setdefault("image_id", cloud.image.find_image("blank").id)
    flavor = cloud.compute.find_flavor("m1.small")
    server = cloud.compute.create_server(
        name=name, flavor_id=flavor.id, networks=[{"uuid": subnet.network_id}], **options
    )
    return cloud.compute.wait_for_server(server, **QUICKLY)


def test_anti_affinity_spreads_servers_over_three_zones(cloud, subnet):
    group = cloud.compute.create_server_group(name="apart", policy="anti-affinity")
    servers = [boot(cloud, subnet, f"apart-{n}", scheduler_hints={"group": group.id}) for n in range(3)]
    assert {server.availability_zone for server in servers} == {"zone-a", "zone-b", "zone-c"}


def test_a_spawn_fails_as_often_as_asked(cloud, subnet):
    control.fail_spawn("unlucky")
    with pytest.raises(ResourceFailure):
        boot(cloud, subnet, "unlucky")
    (failed,) = cloud.compute.servers(name="unlucky")
    assert failed.fault["message"].endswith("aborted: The lab failed this spawn on purpose.")
    assert boot(cloud, subnet, "unlucky").status == "ACTIVE"


def test_a_server_boots_from_a_volume(cloud, subnet):
    disk = {"boot_index": 0, "source_type": "image", "destination_type": "volume", "volume_size": 5}
    disk |= {"uuid": cloud.image.find_image("blank").id, "volume_type": "fast"}
    boot(cloud, subnet, "on-volume", image_id="", block_device_mapping=[disk], availability_zone="zone-b")
    (volume,) = cloud.block_storage.volumes()
    assert (volume.status, volume.volume_type, volume.size) == ("in-use", "fast", 5)


def test_a_load_balancer_has_a_real_port_until_it_is_deleted(cloud, subnet):
    octavia = cloud.load_balancer
    balancer = octavia.create_load_balancer(name="api", vip_subnet_id=subnet.id)
    octavia.wait_for_load_balancer(balancer.id, **QUICKLY)
    listener = octavia.create_listener(
        load_balancer_id=balancer.id, protocol="TCP", protocol_port=6443, allowed_cidrs=["10.9.0.0/24"]
    )
    octavia.wait_for_load_balancer(balancer.id, **QUICKLY)
    pool = octavia.create_pool(listener_id=listener.id, protocol="TCP", lb_algorithm="ROUND_ROBIN")
    octavia.wait_for_load_balancer(balancer.id, **QUICKLY)
    octavia.create_member(pool, address="10.9.0.200", protocol_port=6443, subnet_id=subnet.id)
    octavia.wait_for_load_balancer(balancer.id, **QUICKLY)
    octavia.create_health_monitor(pool_id=pool.id, type="TCP", delay=5, timeout=3, max_retries=3)
    octavia.wait_for_load_balancer(balancer.id, **QUICKLY)
    assert cloud.network.get_port(balancer.vip_port_id).fixed_ips[0]["ip_address"] == balancer.vip_address
    octavia.delete_load_balancer(balancer, cascade=True)
    octavia.wait_for_delete(balancer, **QUICKLY)
    assert cloud.network.find_port(balancer.vip_port_id) is None


def test_a_record_becomes_active(cloud):
    zone = cloud.dns.create_zone(name="checks.lab.test.", email="lab@lab.test")
    record = cloud.dns.create_recordset(zone, name="api.checks.lab.test.", type="A", records=["203.0.113.9"])
    assert cloud.dns.wait_for_status(record, "ACTIVE", **QUICKLY).records == ["203.0.113.9"]
