"""The cluster's address ranges and ports, as k3s understands a server's config.yaml."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .. import _input as parse
from .._input import Address, Network

DEFAULT_NODE_PREFIXES = {4: 24, 6: 64}
DEFAULT_PODS, DEFAULT_SERVICES = "10.42.0.0/16", "10.43.0.0/16"
DEFAULT_DOMAIN = "cluster.local"
DEFAULT_API_PORT = 6443
DNS_OFFSET = 10


@dataclass(frozen=True)
class ClusterNetwork:
    pod_subnets: tuple[Network, ...]
    service_subnets: tuple[Network, ...]
    dns_addresses: tuple[Address, ...]
    domain: str
    node_prefixes: Mapping[int, int]  # by IP version, for each pod range
    api_port: int
    node_port_range: tuple[int, int]

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> ClusterNetwork:
        networks = parse.items(ipaddress.ip_network)
        pods = networks(config.get("cluster-cidr") or DEFAULT_PODS)
        services = networks(config.get("service-cidr") or DEFAULT_SERVICES)
        usual_dns = tuple(subnet[DNS_OFFSET] for subnet in services)
        return cls(
            pod_subnets=pods,
            service_subnets=services,
            dns_addresses=parse.items(parse.address)(config.get("cluster-dns")) or usual_dns,
            domain=config.get("cluster-domain") or DEFAULT_DOMAIN,
            node_prefixes={pod.version: node_prefix(config, pod.version) for pod in pods},
            api_port=config.get("https-listen-port") or DEFAULT_API_PORT,
            node_port_range=parse.port_range(config.get("service-node-port-range") or "30000-32767"),
        )


def node_prefix(config: Mapping[str, Any], ip_version: int) -> int:
    arguments = arguments_of(config, "kube-controller-manager-arg")
    written = arguments.get(f"node-cidr-mask-size-ipv{ip_version}") or arguments.get("node-cidr-mask-size", "")
    return int(written) if written.isdecimal() else DEFAULT_NODE_PREFIXES[ip_version]


def arguments_of(config: Mapping[str, Any], option: str) -> dict[str, str]:
    """A component's arguments, by name."""
    parts = (argument.partition("=") for argument in config.get(option, ()))
    return {name: value for name, __, value in parts}
