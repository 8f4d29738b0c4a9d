"""Where a node's files are."""

CONFIG = "/etc/rancher/k3s/config.yaml"
CLUSTER_VARS = "/etc/rancher/k3s/cluster-vars.yml"
FLANNEL = "/etc/rancher/k3s/flannel.json"
TOKEN = "/etc/rancher/k3s/token"
AGENT_TOKEN = "/etc/rancher/k3s/agent-token"
KEEPALIVED = "/etc/rancher/k3s/keepalived.conf"
UNIT = "/etc/systemd/system/k3s.service"
ENVIRONMENT = "/etc/systemd/system/k3s.service.env"
VIP_UNIT = "/etc/systemd/system/k3s-vip.service"
MODULES = "/etc/modules-load.d/k3s.conf"
SYSCTLS = "/etc/sysctl.d/90-k3s.conf"
UNFINISHED = "/var/lib/slipway/unfinished.json"  # a rotation or a restore that is under way

EVERY_NODE = (CONFIG, CLUSTER_VARS, FLANNEL, TOKEN, AGENT_TOKEN, UNIT, ENVIRONMENT, MODULES, SYSCTLS, UNFINISHED)
