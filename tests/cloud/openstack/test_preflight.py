"""Logins, and what is refused before the first write."""

import json
import os
from pathlib import Path

import pytest
from ansible_collections.slipway.k3s.plugins.plugin_utils._problems import Refused

from tests.cloud.openstack.project import Project, needs, pool
from tests.lab.openstack import control


@pytest.fixture(scope="module")
def project():
    return Project()


def refusal(cluster):
    with pytest.raises(Refused) as raised:
        cluster.run()
    assert control.writes() == []
    return str(raised.value)


def test_all_faults_are_reported_at_once(project):
    for _ in range(2):
        project.network.create_security_group(name="twice")
    message = refusal(
        project.cluster(
            openstack={"external_network": "pubic", "key_pair": "lost"},
            network={"cidr": "10.42.0.0/27"},
            access={"security_groups": ["twice"]},
            pools={
                "server": pool("server", size="m1.smal", image="blanc", zones=["zone-x"], addresses=["10.9.9.9"]),
                "worker": pool("agent", 60, cloud_init={"runcmd": ["x" * 50_000]}, server_group="soft-affinity"),
            },
        )
    )
    for expected in (
        "no such external network. Did you mean public?",
        "no such key pair",
        "overlaps the pod range 10.42.0.0/16",
        "2 security groups have that name",
        "no such flavor. Did you mean m1.small?",
        "no such image. Did you mean blank?",
        "zone-x, but the available zones are",
        "10.9.9.9 of port a-server-1 is not a free host address",
        "addresses left to hand out, and this run needs 60",
        "quota for instances is 50, 0 in use, and this run needs 61",
        "makes the user data too long",
    ):
        assert expected in message


@needs("cinder", "designate", "octavia")
def test_volumes_dns_and_the_balancer_are_checked_too(project):
    disks = {"boot_disk": {"size": 60_000, "type": "fist"}}
    dns = {"dns": {"zone": "nowhere.test", "ingress": "apps.nowhere.test"}}
    message = refusal(
        project.cluster(
            pools={"server": disks}, openstack=dns | {"load_balancer_provider": "ovn"}, api={"kind": "load_balancer"}
        )
    )
    for expected in ("Did you mean fast?", "Cinder's quota for gigabytes", "no such zone", "Octavia has amphora"):
        assert expected in message


@pytest.fixture
def entry(project):
    return json.loads(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())["clouds"][project.name]


def test_a_missing_service_is_named(project, entry, tmp_path, monkeypatch):
    (tmp_path / "clouds.yaml").write_text(
        json.dumps({"clouds": {project.name: entry | {"load_balancer_region_name": "x"}}})
    )
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    assert "no load-balancer service" in refusal(project.cluster(api={"kind": "load_balancer"}))


def test_an_application_credential_from_the_environment(project, entry, monkeypatch):
    credential = project.cloud.identity.create_application_credential(project.cloud.current_user_id, name="ci")
    monkeypatch.delenv("OS_CLIENT_CONFIG_FILE")
    monkeypatch.setenv("OS_AUTH_TYPE", "v3applicationcredential")
    monkeypatch.setenv("OS_AUTH_URL", entry["auth"]["auth_url"])
    monkeypatch.setenv("OS_APPLICATION_CREDENTIAL_ID", credential.id)
    monkeypatch.setenv("OS_APPLICATION_CREDENTIAL_SECRET", credential.secret)
    cluster = project.cluster(openstack={"cloud": None, "ca_file": entry["cacert"]})
    assert cluster.run(check=True).changed
    assert "For a private CA" in refusal(cluster.but(openstack={"ca_file": None}))
    assert "has no compute service" in refusal(cluster.but(openstack={"region": "Elsewhere"}))

    control.reset()
    cluster.but(openstack={"interface": "internal"}).run(check=True)
    assert {request.service for request in control.requests()} == {"keystone"}

    monkeypatch.setenv("OS_APPLICATION_CREDENTIAL_SECRET", "mistyped-secret")
    message = refusal(cluster)
    assert "Keystone refused the login" in message and "mistyped-secret" not in message
