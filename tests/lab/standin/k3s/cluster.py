"""The settings that servers must agree on and hand to their agents."""

import ipaddress
import os
from typing import Any

from . import host, log
from .config import Config
from .log import Fatal

Settings = dict[str, Any]

CRITICAL = (
    "cluster-cidr",
    "cluster-dns",
    "cluster-domain",
    "disable-cloud-controller",
    "disable-helm-controller",
    "disable-network-policy",
    "disable-servicelb",
    "egress-selector-mode",
    "embedded-registry",
    "flannel-backend",
    "flannel-external-ip",
    "flannel-ipv6-masq",
    "secrets-encryption",
    "secrets-encryption-provider",
    "service-cidr",
    "supervisor-metrics",
)
_CHOICES = {
    "egress-selector-mode": ("agent", "cluster", "disabled", "pod"),
    "flannel-backend": ("host-gw", "none", "vxlan", "wireguard-native"),
    "secrets-encryption-provider": ("aescbc", "secretbox"),
}


def settings(config: Config) -> Settings:
    for name, choices in _CHOICES.items():
        if config[name] not in choices:
            raise Fatal(f"invalid {name} {config[name]}")
    services = _network(config, "service-cidr")
    dns = [host.ipv4("cluster-dns", text) for text in config.values.get("cluster-dns", [])]
    return {
        **{name: config[name] or False for name in (*CRITICAL, "disable-kube-proxy") if name in config.table},
        "cluster-cidr": str(_network(config, "cluster-cidr")),
        "service-cidr": str(services),
        "cluster-dns": dns or [str(services.network_address + 10)],
        "disable-servicelb": "servicelb" in config["disable"],
    }


def compare(ours: Settings, theirs: Settings) -> None:
    differing = [name for name in CRITICAL if ours[name] != theirs[name]]
    for name in differing:
        log.warning(f"critical configuration mismatched: {name}")
    if differing:
        raise Fatal("failed to validate server configuration: critical configuration value mismatch between servers")


def bypass_proxy(shared: Settings) -> None:
    given = [os.environ.pop(name, "") for name in ("NO_PROXY", "no_proxy")]
    own = [".svc", f".{shared['cluster-domain']}", shared["cluster-cidr"], shared["service-cidr"]]
    os.environ["NO_PROXY"] = ",".join(filter(None, given + own))


def _network(config: Config, option: str) -> ipaddress.IPv4Network:
    networks = []
    for text in config[option] or config.table[option].default:
        address, slash, _ = text.partition("/")
        host.ipv4(option, address)
        try:
            networks.append(ipaddress.IPv4Network(text if slash else "", strict=False))
        except ValueError:
            raise Fatal(f"invalid {option} {text}") from None
    return networks[0]
