"""The pod network, as flannel would set it up: vxlan, host-gw, or `extension` without commands."""

import hashlib
import json
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from . import files, host, kube, log, service
from .cluster import Settings
from .config import Config
from .kube import NODES, Object
from .log import Fatal

SUBNET_FILE = Path("/run/flannel/subnet.env")
_NOTE = "flannel.alpha.coreos.com/"
_VXLAN_OVERHEAD = 50
_REPAIR_SECONDS = 10


@dataclass(frozen=True)
class Peer:
    subnet: IPv4Network
    address: str
    mac: str


def configure(config: Config, node: host.Node, shared: Settings) -> "Flannel | None":
    if shared["flannel-backend"] == "none":
        return None
    path = Path(config["flannel-conf"] or config.data_dir / "agent/etc/flannel/net-conf.json")
    if not config["flannel-conf"]:
        families = {"EnableIPv6": False, "EnableIPv4": True, "IPv6Network": "::/0"}
        generated = {"Network": shared["cluster-cidr"], **families, "Backend": {"Type": shared["flannel-backend"]}}
        files.write_json(path, generated, 0o644)
    try:
        document = json.loads(path.read_text())
        network, backend = IPv4Network(document["Network"]), document["Backend"]
        kind = backend["Type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Fatal(f"flannel exited: failed to read net conf {path}: {error!r}") from None
    if kind not in ("vxlan", "host-gw", "extension"):
        raise log.not_implemented(f"the flannel backend {kind}")
    if any(value for key, value in backend.items() if key.endswith("Command")):
        raise log.not_implemented("commands in flannel's extension backend")
    interface = host.interface(config["flannel-iface"])
    external = node.external_ips if shared["flannel-external-ip"] else []
    cni_file = config.data_dir / "agent/etc/cni/net.d/10-flannel.conflist"
    if not SUBNET_FILE.exists():  # after a reboot, pods wait for the network
        cni_file.unlink(missing_ok=True)
    return Flannel(node.name, network, backend, interface, [*external, str(interface.address.ip)][0], cni_file)


@dataclass
class Flannel:
    node: str
    network: IPv4Network
    backend: dict[str, Any]
    interface: host.Interface
    public_ip: str
    cni_file: Path

    @property
    def kind(self) -> str:
        return self.backend["Type"]

    @property
    def vni(self) -> int:
        return self.backend.get("VNI") or 1

    @property
    def device(self) -> str:
        return f"flannel.{self.vni}"

    @property
    def mtu(self) -> int:
        if self.kind != "vxlan":
            return self.interface.mtu
        return (self.backend.get("MTU") or self.interface.mtu) - _VXLAN_OVERHEAD

    @property
    def mac(self) -> str:
        """The same after a reboot, so that peers need not learn it again."""
        return "02:" + hashlib.sha256(self.node.encode()).digest()[:5].hex(":")

    def start(self, api: kube.Api) -> None:
        subnet = service.retry("Flannel is waiting for the node's PodCIDR", lambda: self._own_subnet(api))
        if not subnet.subnet_of(self.network):
            raise Fatal(
                f'flannel exited: subnet "{self.network}" in the net config doesn\'t contain "{subnet}" PodCIDR'
            )
        if self.kind == "vxlan":
            self._create_device(subnet)
        self._install_rules(subnet)
        notes = {
            f"{_NOTE}backend-type": self.kind,
            f"{_NOTE}backend-data": kube.compact(
                {"VNI": self.vni, "VtepMAC": self.mac} if self.kind == "vxlan" else None
            ),
            f"{_NOTE}public-ip": self.public_ip,
            f"{_NOTE}kube-subnet-manager": "true",
        }
        change = {"metadata": {"annotations": notes}}
        service.retry("Flannel is waiting to annotate the node", lambda: api.patch(f"{NODES}/{self.node}", change))
        if self.kind != "extension":
            service.background(self._follow, kube.Nodes(api))
        facts = {
            "NETWORK": self.network,
            "SUBNET": f"{subnet[1]}/{subnet.prefixlen}",
            "MTU": self.mtu,
            "IPMASQ": "true",
        }
        files.write(SUBNET_FILE, "".join(f"FLANNEL_{key}={value}\n" for key, value in facts.items()), 0o644)
        files.write_json(self.cni_file, self._cni(subnet), 0o644)
        log.info(f"Running flannel backend {self.kind} on {self.interface.name}")

    def peers(self, nodes: dict[str, Object]) -> set[Peer]:
        found = set()
        for name, node in nodes.items():
            notes = kube.annotations(node)
            if name != self.node and notes.get(f"{_NOTE}backend-type") == self.kind and "podCIDR" in node["spec"]:
                mac = (json.loads(notes[f"{_NOTE}backend-data"]) or {}).get("VtepMAC", "")
                found.add(Peer(IPv4Network(node["spec"]["podCIDR"]), notes[f"{_NOTE}public-ip"], mac))
        return found

    def is_direct(self, peer: Peer) -> bool:
        adjacent = IPv4Network(peer.address).subnet_of(self.interface.address.network)
        return self.kind == "host-gw" or (adjacent and bool(self.backend.get("DirectRouting")))

    def route_commands(self, peers: set[Peer], departed: set[Peer]) -> list[str]:
        """Lines for `ip -batch`."""
        commands = [f"route del {peer.subnet}" for peer in departed]
        for peer in peers:
            gateway = peer.subnet.network_address
            if self.is_direct(peer):
                commands.append(f"route replace {peer.subnet} via {peer.address} dev {self.interface.name}")
            else:
                commands.append(f"neigh replace {gateway} lladdr {peer.mac} dev {self.device} nud permanent")
                commands.append(f"route replace {peer.subnet} via {gateway} dev {self.device} onlink")
        return commands

    def _follow(self, nodes: kube.Nodes) -> None:
        routed: set[Peer] = set()
        while True:
            changed = nodes.changed.wait(_REPAIR_SECONDS)
            nodes.changed.clear()
            peers = self.peers(nodes.by_name)
            # Like flannel, only host-gw puts back a route that someone removed.
            if peers == routed and (changed or self.kind != "host-gw"):
                continue
            tunnelled = (peer for peer in peers if not self.is_direct(peer))
            ends = [f"fdb replace {peer.mac} dev {self.device} dst {peer.address} self permanent" for peer in tunnelled]
            for program, commands in (("bridge", ends), ("ip", self.route_commands(peers, routed - peers))):
                try:
                    service.call(program, "-force", "-batch", "-", stdin="".join(f"{line}\n" for line in commands))
                except OSError as error:
                    log.write("error", f"Flannel failed to add a route: {error}")
            routed = peers

    def _own_subnet(self, api: kube.Api) -> IPv4Network:
        if subnet := api.get(f"{NODES}/{self.node}")["spec"].get("podCIDR"):
            return IPv4Network(subnet)
        raise OSError("not assigned yet")

    def _create_device(self, subnet: IPv4Network) -> None:
        port, local = self.backend.get("Port") or 8472, str(self.interface.address.ip)
        wanted = {"id": self.vni, "port": port, "local": local, "link": self.interface.name}
        links = (link for link in host.ip("-details", "link", "show") if link["ifname"] == self.device)
        existing = next((link["linkinfo"]["info_data"] for link in links), None)
        commands = []
        if existing is None or any(existing.get(key) != value for key, value in wanted.items()):
            tunnel = f"id {self.vni} local {local} dev {self.interface.name} dstport {port} nolearning"
            commands += [f"link del {self.device}"] if existing else []
            commands.append(f"link add {self.device} address {self.mac} type vxlan {tunnel}")
        commands.append(f"link set {self.device} address {self.mac} mtu {self.mtu} up")
        commands.append(f"address replace {subnet.network_address}/32 dev {self.device}")
        service.call("ip", "-batch", "-", stdin="\n".join(commands) + "\n")

    def _install_rules(self, subnet: IPv4Network) -> None:
        network = self.network
        masquerade = [
            "-m mark --mark 0x4000/0x4000 -j RETURN",
            f"-s {subnet} -d {network} -j RETURN",
            f"-s {network} -d {subnet} -j RETURN",
            f"! -s {network} -d {subnet} -j RETURN",
            f"-s {network} ! -d 224.0.0.0/4 -j MASQUERADE --random-fully",
            f"! -s {network} -d {network} -j MASQUERADE --random-fully",
        ]
        forward = [f"-s {network} -j ACCEPT", f"-d {network} -j ACCEPT"]
        for table, hook, chain, rules in (
            ("nat", "POSTROUTING", "FLANNEL-POSTRTG", masquerade),
            ("filter", "FORWARD", "FLANNEL-FWD", forward),
        ):
            # The comment is how killall recognises these rules.
            lines = [f"-A {chain} -m comment --comment flanneld {rule}" for rule in rules]
            if f"-j {chain}" not in service.call("iptables", "-w", "-t", table, "-S", hook):
                lines.append(f"-A {hook} -m comment --comment flanneld -j {chain}")
            script = "\n".join([f"*{table}", f":{chain} - [0:0]", *lines, "COMMIT\n"])
            service.call("iptables-restore", "-w", "--noflush", stdin=script)

    def _cni(self, subnet: IPv4Network) -> Object:
        addresses = {
            "type": "host-local",
            "ranges": [[{"subnet": str(subnet)}]],
            "routes": [{"dst": str(self.network)}],
        }
        bridge = {"type": "bridge", "bridge": "cni0", "mtu": self.mtu, "ipam": addresses}
        bridge |= dict.fromkeys(("isDefaultGateway", "hairpinMode", "forceAddress"), True)
        ports = {"type": "portmap", "capabilities": {"portMappings": True}}
        return {"name": "cbr0", "cniVersion": "1.0.0", "plugins": [bridge, ports]}
