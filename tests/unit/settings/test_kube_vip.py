import pytest

from tests.unit.settings.support import cluster, valid

ON = {"kube_vip_enabled": True, "kube_vip_address": "192.0.2.9"}


def container(**variables):
    result = valid(**ON, **variables)
    assert result.warnings == ""
    [found] = result.objects("slipway-kube-vip")[-1]["spec"]["template"]["spec"]["containers"]
    return found["image"], {entry["name"]: entry.get("value") or entry["valueFrom"] for entry in found["env"]}


def test_kubesprays_usual_switches_change_nothing():
    usual = {"kube_vip_arp_enabled": True, "kube_vip_controlplane_enabled": True, "kube_vip_services_enabled": False}
    assert container(**usual) == container()


def test_tuning_reaches_the_container_as_text():
    image, environment = container(
        kube_vip_leaseduration=15,
        kube_vip_renewdeadline="10",
        kube_vip_cidr=24,
        kube_vip_enable_node_labeling="yes",
        kube_vip_image_repo="mirror.example.org:5000/kube-vip",
        kube_vip_version="1.0.3",
    )
    assert image == "mirror.example.org:5000/kube-vip:v1.0.3"
    expected = {
        "vip_leaseduration": "15",
        "vip_renewdeadline": "10",
        "vip_subnet": "24",
        "enable_node_labeling": "true",
    }
    assert expected.items() <= environment.items()
    assert not {"image_repo", "image_tag"} & set(environment)
    assert container(kube_vip_version="1.0.3", kube_vip_image_tag="edge")[0].endswith(":edge")


def test_the_lease_is_renewed_through_the_nodes_own_api_server():
    _, environment = container(kube_apiserver_port=8443)
    assert environment["KUBERNETES_SERVICE_HOST"] == {"fieldRef": {"fieldPath": "status.hostIP"}}
    assert environment["KUBERNETES_SERVICE_PORT"] == "8443"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"kube_vip_bgp_enabled": True}, "announced by ARP"),
        ({"kube_vip_controlplane_enabled": False}, "hold the API's address"),
        ({"kube_vip_renewdeadline": 5}, "leaseduration (5) > renewdeadline (5)"),
    ],
)
def test_what_would_leave_the_api_without_an_address_is_refused(variables, expected):
    assert expected in cluster(**ON, **variables).errors


def test_kubesprays_sample_values_pass_while_it_is_off():
    assert valid(kube_vip_enabled=False, kube_vip_arp_enabled=False, kube_vip_lb_enable=False).warnings == ""
