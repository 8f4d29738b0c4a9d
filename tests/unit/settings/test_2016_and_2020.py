"""Every variable of kubespray's 2016 all.yml and the k3s role's 2020 unit, to a rendered file or a message."""

import re

import pytest
import yaml

from tests.unit.settings.support import AGENT, SERVER, host, rendered, resolved, shared


def servers(key, value):
    """In the server's config.yaml, and never in the agent's."""

    def check(result):
        assert config(result, result.server)[key] == value
        assert key not in config(result, result.agent)

    return check


def nodes(key, value):
    def check(result):
        assert [config(result, node)[key] for node in (result.server, result.agent)] == [value, value]

    return check


def agent(key, value):
    def check(result):
        assert config(result, result.agent)[key] == value

    return check


def file(name, text):
    def check(result):
        assert text in rendered(result, result.server)[name]

    return check


def warning(text):
    def check(result):
        assert text in result.warnings

    return check


def error(text):
    def check(result):
        assert text in result.errors

    check.refuses = True
    return check


def datastore(kind):
    def check(result):
        assert result.settings.datastore == kind

    return check


def config(result, node):
    return yaml.safe_load(rendered(result, node)["config.yaml"])


def unused(name, value):
    return {name: value}, warning(f"{name} is not used: ")


OF_ONE_HOST = ("ip", "access_ip", "k3s_node_name", "k3s_node_ip_address", "k3s_node_external_address")
PROXY = {"http_proxy": "http://proxy:3128"}
AZURE = "tenant_id subscription_id aad_client_id aad_client_secret resource_group location subnet_name vnet_name"
POSTGRES = "postgres://u:p%25$x@db/k3s"
CLIENT = {"k3s_datastore_certfile": "/c.crt", "k3s_datastore_keyfile": "/c.key"}

# A row is about its first variable.
KUBESPRAY = [
    unused("bootstrap_os", "coreos"),
    ({"bin_dir": "/opt/bin"}, file("k3s.service", "ExecStart=/opt/bin/k3s server\n")),
    unused("local_release_dir", "/tmp/releases"),
    unused("retry_stagger", 5),
    unused("kube_cert_group", "kube-cert"),
    ({"kube_log_level": 2}, nodes("v", 2)),
    unused("kube_api_pwd", "changeme"),
    ({"kube_users": {"kube": {"pass": "x", "role": "admin"}}}, file("slipway-users.yaml", "name: cluster-admin")),
    ({"kube_users": {"kube": {"pass": "x", "role": "admin"}}}, warning("passwords, which are not used")),
    ({"cluster_name": "corp.local"}, servers("cluster-domain", "corp.local")),
    unused("ndots", 5),
    unused("deploy_netchecker", True),
    ({"ip": "192.0.2.2"}, agent("node-ip", ["192.0.2.2"])),
    ({"access_ip": "203.0.113.2"}, agent("node-external-ip", ["203.0.113.2"])),
    unused("etcd_multiaccess", True),
    unused("loadbalancer_apiserver_localhost", True),
    ({"kube_network_plugin": "flannel"}, file("flannel.json", '"Type": "vxlan"')),
    ({"kube_network_plugin": "calico"}, servers("flannel-backend", "none")),
    ({"kube_network_plugin": "calico"}, file("slipway-calico.yaml", "bootstrap: true")),
    ({"kube_network_plugin": "weave"}, error("weave is not installed for you")),
    ({"kube_service_addresses": "10.233.0.0/18"}, servers("service-cidr", ["10.233.0.0/18"])),
    ({"kube_pods_subnet": "10.233.64.0/18"}, servers("cluster-cidr", ["10.233.64.0/18"])),
    ({"kube_pods_subnet": "10.233.64.0/18"}, file("flannel.json", '"Network": "10.233.64.0/18"')),
    unused("kube_network_prefix", 18),
    ({"kube_network_node_prefix": 25}, servers("kube-controller-manager-arg", ["node-cidr-mask-size=25"])),
    ({"peer_with_router": True}, error("only Calico speaks BGP")),
    ({"kube_apiserver_ip": "10.43.0.1"}, file("cluster-vars.yml", 'kube_apiserver_ip: "10.43.0.1"')),
    ({"kube_apiserver_ip": "10.43.0.2"}, error("always the first address of the service range, 10.43.0.1")),
    ({"kube_apiserver_port": 443}, servers("https-listen-port", 443)),
    ({"kube_apiserver_port": 443}, servers("disable", ["traefik"])),
    ({"kube_apiserver_port": 443}, warning("Traefik is left off")),
    unused("kube_apiserver_insecure_port", 8080),
    unused("skip_dnsmasq", False),
    ({"upstream_dns_servers": ["192.0.2.53"]}, nodes("resolv-conf", "/etc/rancher/k3s/resolv.conf")),
    ({"upstream_dns_servers": ["192.0.2.53"]}, file("resolv.conf", "nameserver 192.0.2.53\n")),
    ({"dns_setup": False}, servers("disable", ["coredns"])),
    ({"dns_domain": "a.local", "cluster_name": "b.local"}, servers("cluster-domain", "a.local")),
    ({"skydns_server": "10.43.0.3"}, servers("cluster-dns", ["10.43.0.3"])),
    unused("dns_server", "10.43.0.2"),
    ({"cloud_provider": "external"}, nodes("kubelet-arg", ["cloud-provider=external"])),
    ({"cloud_provider": "openstack"}, error("set external_openstack_auth_url")),
    ({"cloud_provider": "gce"}, error("install that cloud's controller")),
    *(
        ({f"azure_{name}": "x"}, warning("no effect unless cloud_provider is azure"))
        for name in [*AZURE.split(), "security_group_name"]
    ),
    (PROXY, file("k3s.service.env", 'HTTP_PROXY="http://proxy:3128"\n')),
    ({"https_proxy": "http://proxy:3128"}, file("k3s.service.env", 'HTTPS_PROXY="http://proxy:3128"\n')),
    ({"no_proxy": ".corp"} | PROXY, file("k3s.service.env", 'NO_PROXY=".corp,localhost,')),
    unused("docker_daemon_graph", "/var/lib/docker"),
    ({"docker_options": "--insecure-registry=10.233.0.0/18"}, warning("registries.yaml takes no address range")),
    ({"docker_options": "--insecure-registry=r:5000"}, file("registries.yaml", "insecure_skip_verify: true")),
    unused("k8s_image_pull_policy", "IfNotPresent"),
    unused("kpm_packages", []),
]

K3S_ROLE = [
    ({"k3s_control_node": True}, error("the groups make the host an agent")),
    ({"k3s_install_dir": "/opt/bin"}, file("k3s.service", "ExecStart=/opt/bin/k3s server\n")),
    ({"k3s_debug": True}, nodes("debug", True)),
    ({"k3s_bind_address": "0.0.0.0"}, nodes("bind-address", "0.0.0.0")),
    ({"k3s_non_root": True}, error("for a cluster of one node")),
    ({"k3s_https_port": 8443}, servers("https-listen-port", 8443)),
    *(
        ({f"k3s_disable_{name}": True}, servers(f"disable-{name.replace('_', '-')}", True))
        for name in ("scheduler", "cloud_controller", "network_policy", "kube_proxy")
    ),
    ({"k3s_no_flannel": True}, servers("flannel-backend", "none")),
    ({"k3s_release_version": "v1.33.4+k3s2"}, file("cluster-vars.yml", 'kube_version: "v1.33.4+k3s2"')),
    ({"k3s_release_version": "stable"}, warning("is the channel stable, which is not followed")),
    ({"k3s_cluster_cidr": "10.8.0.0/16"}, servers("cluster-cidr", ["10.8.0.0/16"])),
    ({"k3s_service_cidr": "10.9.0.0/16"}, servers("service-cidr", ["10.9.0.0/16"])),
    ({"k3s_flannel_backend": "wireguard"}, servers("flannel-backend", "wireguard-native")),
    ({"k3s_flannel_backend": "ipsec"}, error("write wireguard-native")),
    ({"k3s_private_registry": "/etc/r.yaml"}, nodes("private-registry", "/etc/r.yaml")),
    *(
        ({f"k3s_no_{name}": True}, servers("disable", [name.replace("_", "-")]))
        for name in ("coredns", "servicelb", "traefik", "local_storage", "metrics_server")
    ),
    ({"k3s_default_local_storage_path": "/srv"}, servers("default-local-storage-path", "/srv")),
    ({"k3s_cluster_dns": "10.43.0.53"}, servers("cluster-dns", ["10.43.0.53"])),
    ({"k3s_cluster_domain": "corp.local"}, servers("cluster-domain", "corp.local")),
    ({"k3s_datastore_endpoint": POSTGRES}, servers("datastore-endpoint", POSTGRES)),
    ({"k3s_datastore_endpoint": False}, datastore(None)),
    ({"k3s_datastore_cafile": "/ca.crt"}, servers("datastore-cafile", "/ca.crt")),
    (CLIENT, servers("datastore-certfile", "/c.crt")),
    ({"k3s_datastore_keyfile": None} | CLIENT, servers("datastore-keyfile", "/c.key")),
    ({"k3s_dqlite_datastore": True, "k3s_etcd_datastore": False}, datastore("etcd")),
    ({"k3s_etcd_datastore": True}, datastore("etcd")),
    ({"k3s_etcd_datastore": True, "k3s_datastore_endpoint": POSTGRES}, error("keep one")),
    unused("k3s_primary_control_node", True),
    ({"k3s_control_node_address": "fd00::9"}, servers("tls-san", ["fd00::9"])),
    unused("k3s_token_location", "/etc/rancher"),
    ({"k3s_etcd_disable_snapshots": True}, servers("etcd-disable-snapshots", True)),
    ({"k3s_etcd_snapshot_schedule_cron": "* */6 * * *"}, servers("etcd-snapshot-schedule-cron", "* */6 * * *")),
    ({"k3s_etcd_snapshot_retention": 9}, servers("etcd-snapshot-retention", 9)),
    ({"k3s_etcd_snapshot_directory": "/snap shots"}, servers("etcd-snapshot-dir", "/snap shots")),
    ({"k3s_secrets_encryption": True}, servers("secrets-encryption", True)),
    *(
        ({f"k3s_kube_{name}_args": [{"a": "b c%$"}]}, servers(f"kube-{name.replace('_', '-')}-arg", ["a=b c%$"]))
        for name in ("apiserver", "scheduler", "controller_manager", "cloud_controller_manager")
    ),
    ({"k3s_enable_selinux": True}, nodes("selinux", True)),
    ({"k3s_resolv_conf": "/etc/r.conf"}, nodes("resolv-conf", "/etc/r.conf")),
    ({"k3s_tls_san": "api.example"}, servers("tls-san", ["api.example"])),
    ({"k3s_node_data_dir": "/data"}, nodes("data-dir", "/data")),
    ({"k3s_use_docker": True}, nodes("docker", True)),
    ({"k3s_flannel_interface": "eth1"}, nodes("flannel-iface", "eth1")),
    ({"k3s_node_name": "Left"}, agent("node-name", "left")),
    ({"k3s_node_id": 7}, agent("node-name", "a1-7")),
    ({"k3s_node_ip_address": "192.0.2.2"}, agent("node-ip", ["192.0.2.2"])),
    ({"k3s_node_external_address": "203.0.113.2"}, agent("node-external-ip", ["203.0.113.2"])),
    ({"k3s_write_kubeconfig_mode": "0644"}, servers("write-kubeconfig-mode", "0644")),
    ({"k3s_write_kubeconfig_mode": 0o644}, error('write "0644" in quotes')),
    ({"k3s_node_labels": [{"a": "b"}, {"node-role.kubernetes.io/x": "y"}]}, nodes("node-label", ["a=b"])),
    ({"k3s_node_taints": [{"a": "b:NoExecute"}]}, nodes("node-taint", ["a=b:NoExecute"])),
    ({"k3s_node_taints": [{"a": "b"}]}, error("key=value:Effect")),
    ({"k3s_kubelet_args": [{"max-pods": 50}]}, nodes("kubelet-arg", ["max-pods=50"])),
    ({"k3s_kube_proxy_args": {"proxy-mode": "ipvs"}}, nodes("kube-proxy-arg", ["proxy-mode=ipvs"])),
]


def subjects(table):
    return [next(iter(variables)) for variables, _ in table]


@pytest.mark.parametrize(("variables", "check"), KUBESPRAY + K3S_ROLE, ids=subjects(KUBESPRAY + K3S_ROLE))
def test_variable(variables, check):
    common = {name: value for name, value in variables.items() if name not in OF_ONE_HOST}
    result = resolved(host("s1", SERVER, **common), host("a1", AGENT, **variables))
    assert bool(result.errors) == hasattr(check, "refuses"), result.errors
    check(result)


def test_a_servers_external_address_is_not_the_advertised_one():
    result = resolved(host("s", SERVER, ip="192.0.2.1", access_ip="203.0.113.1"))
    expected = {"advertise-address": "192.0.2.1", "node-external-ip": ["203.0.113.1"], "tls-san": ["203.0.113.1"]}
    assert config(result, result.server).items() >= expected.items()


def test_the_table_has_all_of_the_kubespray_file():
    text = shared("originals/kubespray-2016-all.yml").read_text()
    names = set(re.findall(r"^#? ?([a-z][a-z0-9_]+):", text, re.MULTILINE))
    assert names - {"ansible_python_interpreter"} == set(subjects(KUBESPRAY))


def test_the_table_has_all_of_the_unit_template():
    text = shared("originals/k3s-role-2020-unit.txt").read_text()
    assert set(re.findall(r"\bk3s_\w+", text)) == set(subjects(K3S_ROLE))
