from ansible_collections.slipway.k3s.plugins.plugin_utils._settings.groups import bastion_of, roles_of

from tests.unit.settings.support import AGENT, SERVER, host, resolved

FULL_SERVER = {"kube_control_plane", "etcd", "kube_node", "k8s_cluster"}
WORKER = {"kube_node", "k8s_cluster"}


def test_old_kubespray_names():
    hosts = [host("m", ["kube-master", "etcd"]), host("n", ["kube-node"]), host("db", ["databases"])]
    assert roles_of(hosts) == {"m": FULL_SERVER - {"kube_node"}, "n": WORKER}


def test_k3s_ansible_groups_count_only_inside_its_cluster():
    hosts = [host("s", ["k3s_cluster", "server"]), host("a", ["k3s_cluster", "agent"]), host("web", ["server"])]
    assert roles_of(hosts) == {"s": FULL_SERVER, "a": WORKER}


def test_renamed_k3s_ansible_groups():
    names = {"server_group": "brains", "agent_group": "hands"}
    assert roles_of([host("a", ["hands"], **names), host("s", ["brains"], **names)]) == {"s": FULL_SERVER, "a": WORKER}


def test_pyratlabs_control_node():
    hosts = [host("a", ["k3s_cluster"]), host("s", ["k3s_cluster"], k3s_control_node="yes"), host("other", ["etcd"])]
    assert roles_of(hosts) == {"s": FULL_SERVER, "a": WORKER}


def test_pyratlabs_makes_the_first_host_the_server():
    assert roles_of([host("x", ["k3s_nodes"]), host("y", ["k3s_nodes"])]) == {"x": FULL_SERVER, "y": WORKER}


def test_agents_alone_never_get_a_server_picked():
    assert "No host runs the Kubernetes API" in resolved(host("a", ["k3s_cluster", "agent"])).errors


def test_common_group_names_mean_nothing_beside_kubesprays():
    assert set(roles_of([host("s", SERVER), host("web", ["server"])])) == {"s"}


def test_control_node_against_the_groups_is_an_error():
    assert "k3s_control_node is true" in resolved(host("s", SERVER), host("a", AGENT, k3s_control_node=True)).errors


def test_the_bastion_is_no_member():
    hosts = [
        host("s", SERVER),
        host("bastion", ["k3s_cluster"], ansible_host="fd00::1", ansible_user="j", ansible_port=22),
    ]
    assert set(roles_of(hosts)) == {"s"}
    assert bastion_of(hosts) == "j@[fd00::1]:22"
    assert bastion_of(hosts[:1]) is None


def test_a_separate_etcd_group_splits_the_roles():
    result = resolved(
        host("e", ["etcd"]), host("c", ["kube_control_plane"], kube_pods_subnet="10.9.0.0/16"), host("a", AGENT)
    )
    etcd, control, agent = result.settings.nodes.values()
    assert result.errors == ""
    assert [(node.runs_etcd, node.runs_api) for node in (etcd, control, agent)] == [
        (True, False),
        (False, True),
        (False, False),
    ]
    assert etcd.config["disable-scheduler"] and etcd.config["disable-controller-manager"]
    assert etcd.config["cluster-cidr"] == ["10.9.0.0/16"]
    assert etcd.config["node-taint"] == ["node-role.kubernetes.io/etcd:NoSchedule"]
    assert control.config["node-taint"] == ["node-role.kubernetes.io/control-plane:NoSchedule"]


def test_unprefixed_names_are_read_only_in_k3s_ansibles_inventories():
    assert resolved(host("s", SERVER, token="of-another-role")).settings.token is None
    assert resolved(host("s", ["server"], token="ours")).settings.token == "ours"
