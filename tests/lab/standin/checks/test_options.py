"""One server and one agent with few defaults left, and what they refuse. Each test carries on from the one before."""

import json

import pytest

from .rig import DATA, NETWORK, WEB, until

MACHINES = {"one": 31, "agent": 32, "joiner": 33}
URL = f"https://{NETWORK}.31:7443"
CLUSTER = {
    "https_listen_port": 7443,
    "token": "server-secret",
    "agent_token": "agent-secret",
    "cluster_cidr": "10.50.0.0/16",
    "service_cidr": "10.51.0.0/16",
    "cluster_domain": "corp.test",
    "flannel_backend": "host-gw",
    "secrets_encryption": True,
}
ONE = {**CLUSTER, "node_name": "first", "data_dir": "/var/lib/rancher/other", "kubelet_arg": ["max-pods=42"]}
SERVER_FILES = f"{ONE['data_dir']}/server"


def restart(machine, **options):
    machine.configure(**options)
    machine.sh("systemctl restart k3s")


def test_a_lone_server_uses_sqlite(machines):
    one = machines[0]
    one.sh(f"mv {DATA} {ONE['data_dir']}")
    one.start("server", **ONE)
    until(one.is_ready, 40)
    one.sh(f"test -f {SERVER_FILES}/db/state.db -a ! -e {SERVER_FILES}/db/etcd")
    until(lambda: one.nodes_with("Ready") == {"first"})
    assert one.nodes()["first"]["status"]["capacity"]["pods"] == "42"


@pytest.mark.parametrize(
    ("options", "fragment"),
    [
        ({"token": "agent-secret", "tls_san": ["x"]}, "flag provided but not defined: -tls-san"),
        ({"token": f"K10{'0' * 64}::node:agent-secret"}, "token CA hash does not match"),
        ({"token": "wrong"}, "not authorized"),
    ],
)
def test_an_agent_does_not_start(machines, options, fragment):
    agent = machines[1]
    agent.start("agent", server=URL, **options)
    until(lambda: agent.logged(fragment), 15)
    assert not agent.is_ready()


def test_pods_talk_over_host_routes(machines):
    one, agent, _ = machines
    agent.start("agent", server=URL, token="agent-secret")
    one.put(f"{SERVER_FILES}/manifests/web.yaml", WEB)
    until(lambda: len(one.web_pods()) == 2)
    assert f"10.50.0.0/24 via {one.ip}" in agent.sh("ip route")
    pods = one.web_pods()
    inside = f"kubectl exec {pods['agent'][0]} -- timeout 3"
    assert one.sh(f"{inside} wget -qO- {pods['first'][1]}") == pods["first"][0]
    assert "10.51.0.1" in until(lambda: one.sh(f"{inside} nslookup kubernetes.default.svc.corp.test"), 30)


@pytest.mark.parametrize(
    ("backend", "mtu", "probe"),
    [
        ({"Type": "vxlan", "VNI": 7, "Port": 4789, "MTU": 1400}, 1350, "ip -d link show flannel.7 | grep 'port 4789'"),
        ({"Type": "extension"}, 1500, "iptables -t nat -S FLANNEL-POSTRTG | grep MASQUERADE"),
    ],
)
def test_a_flannel_file_replaces_the_backend(machines, backend, mtu, probe):
    agent = machines[1]
    agent.put("/etc/flannel.json", json.dumps({"Network": CLUSTER["cluster_cidr"], "Backend": backend}))
    restart(agent, server=URL, token="agent-secret", flannel_conf="/etc/flannel.json", flannel_iface="eth0")
    assert f"FLANNEL_MTU={mtu}" in agent.sh("cat /run/flannel/subnet.env")
    assert agent.sh(probe)


def test_a_changed_node_password_is_rejected(machines):
    agent = machines[1]
    agent.sh("rm /etc/rancher/node/password; systemctl restart --no-block k3s")
    until(lambda: agent.logged("Node password rejected"), 15)
    assert not agent.is_ready()
    agent.sh("systemctl stop k3s")


def test_no_default_route_is_fatal(machines):
    assert b"no default routes" in machines[1].run("ip route del default; k3s agent").stderr


def test_cluster_init_migrates_and_disable_removes(machines):
    one = machines[0]
    restart(one, **ONE, cluster_init=True, disable=["coredns"])
    one.sh(f"test -f {SERVER_FILES}/db/state.db.migrated -a -d {SERVER_FILES}/db/etcd/member/wal")
    assert one.get("service web")
    until(lambda: one.nodes_with("EtcdIsVoter") == {"first"})
    until(lambda: one.get("deployments -n kube-system")["items"] == [], 15)


@pytest.mark.parametrize(
    ("options", "fragment"),
    [
        ({"token": "agent-secret"}, b"not authorized"),
        ({"cluster_domain": "other.test"}, b"critical configuration mismatched: cluster-domain"),
        ({"server": f"https://{NETWORK}.31:1"}, b"failed to bootstrap"),
    ],
)
def test_a_joining_server_dies(machines, options, fragment):
    machines[2].configure(**{**CLUSTER, "server": URL, **options})
    result = machines[2].run("k3s server")
    assert (result.returncode, fragment in result.stderr) == (1, True)


def test_a_snapshot_restores_on_another_machine_with_its_token_only(machines):
    one, _, joiner = machines
    one.sh("kubectl create secret generic kept --from-literal=a=b")
    one.sh("k3s etcd-snapshot save --etcd-server https://127.0.0.1:7443")
    joiner.put("/tmp/snapshot", one.run(f"cat {SERVER_FILES}/db/snapshots/*").stdout)
    joiner.configure(**CLUSTER)
    restore = "k3s server --cluster-reset --cluster-reset-restore-path=/tmp/snapshot"
    assert b"encrypted with different token" in joiner.run(f"{restore} --token=wrong").stderr
    assert "restart without --cluster-reset flag now" in joiner.sh(f"{restore} 2>&1")
    joiner.start("server", **CLUSTER)
    until(joiner.is_ready, 40)
    assert joiner.get("secret kept")["data"] == {"a": "Yg=="}
    assert joiner.sh(f"cat {DATA}/server/token") == one.sh(f"cat {SERVER_FILES}/token")
