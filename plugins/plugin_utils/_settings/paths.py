"""Where a node's files are."""

CONFIG_DIR = "/etc/rancher/k3s"
DEFAULT_DATA_DIR = "/var/lib/rancher/k3s"

CONFIG = "/etc/rancher/k3s/config.yaml"
CLUSTER_VARS = "/etc/rancher/k3s/cluster-vars.yml"
FLANNEL = "/etc/rancher/k3s/flannel.json"
TOKEN = "/etc/rancher/k3s/token"
AGENT_TOKEN = "/etc/rancher/k3s/agent-token"
KEEPALIVED = "/etc/rancher/k3s/keepalived.conf"
UNIT = "/etc/systemd/system/k3s.service"
ENVIRONMENT = "/etc/systemd/system/k3s.service.env"
VIP_CHECK = "/usr/libexec/keepalived/k3s-api-ready"
VIP_UNIT = "/etc/systemd/system/k3s-vip.service"
MODULES = "/etc/modules-load.d/k3s.conf"
SYSCTLS = "/etc/sysctl.d/90-k3s.conf"
TRUSTED_CAS = "/etc/rancher/k3s/trusted-cas.pem"
KUBECONFIG = "/etc/rancher/k3s/k3s.yaml"
NODE_ID = "/etc/rancher/node/id"
DOCKER_DROP_IN = "/etc/systemd/system/docker.service.d/slipway-k3s.conf"
DOCKER_ENVIRONMENT = "/etc/systemd/system/docker.service.d/slipway-k3s.env"
ROOTLESS_UNIT = "/etc/systemd/user/k3s-rootless.service"
ROOTLESS_ENVIRONMENT = "/etc/rancher/k3s/k3s-rootless.env"
ROOTLESS_DATA_DIR = ".rancher/k3s"  # in the user's home
DELEGATION = "/etc/systemd/system/user@.service.d/slipway-k3s.conf"
APPARMOR_PROFILE = "/etc/apparmor.d/k3s-rootless"
UNFINISHED = "/var/lib/slipway/unfinished.json"  # a rotation or a restore that is under way

EVERY_NODE = (CONFIG, CLUSTER_VARS, FLANNEL, TOKEN, AGENT_TOKEN, UNIT, ENVIRONMENT, MODULES, SYSCTLS, UNFINISHED)
