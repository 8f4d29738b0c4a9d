"""What the cluster asks of the network under it."""

from __future__ import annotations

from typing import Any

from .._addons.catalogue import built_in
from .model import Settings

VXLAN_PORT = 8472
WIREGUARD_PORT = 51820  # IPv6 takes the next one
EMBEDDED_REGISTRY_PORT = 5001
CALICO_VXLAN_PORT, CALICO_TYPHA_PORT, BGP_PORT = 4789, 5473, 179


def network_needs(settings: Settings) -> dict[str, Any]:
    """The `kubernetes` option of the provider modules, without routes."""
    network, flannel = settings.network, settings.flannel
    backend = flannel.backend or "vxlan"
    routing = {"host-gw": "direct", "routed": "routed"}.get(backend, "overlay")
    udp, tcp = [], []
    if backend == "vxlan":
        udp.append(flannel.port or VXLAN_PORT)
        routing = "direct" if flannel.direct_routing else routing
    elif backend == "wireguard-native":
        udp += [(flannel.port or WIREGUARD_PORT) + (subnet.version == 6) for subnet in network.pod_subnets]
    if settings.calico:
        tcp.append(CALICO_TYPHA_PORT)
        if settings.calico.peer_with_router:
            tcp.append(BGP_PORT)
            routing = "direct"
        else:
            udp.append(CALICO_VXLAN_PORT)
    if any(node.config.get("embedded-registry") for node in settings.servers):
        tcp += [EMBEDDED_REGISTRY_PORT, network.api_port]
    for addon in built_in(settings.addons):
        udp += addon.needs(settings.addons).ports
        tcp += addon.needs(settings.addons).ports
    return {
        "api_port": network.api_port,
        "pod_subnets": [str(subnet) for subnet in network.pod_subnets],
        "service_subnets": [str(subnet) for subnet in network.service_subnets],
        "node_port_range": "-".join(map(str, network.node_port_range)),
        "pod_routing": routing,
        "udp_ports": [str(port) for port in udp],
        "tcp_ports": [str(port) for port in tcp],
    }
