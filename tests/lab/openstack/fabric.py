"""The wires behind Neutron's rows: switches, routers and the controller's uplinks.

The switches are bridges in a namespace of their own, where the firewall sees every packet, and each router is
another namespace. The controller has an address on the physical networks only.
"""

import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Iterable

import openstack

from .firewall import Resource, addresses, port_filter, translation
from .layout import CLOUDS_YAML, LOG, PHYSICAL_NETWORKS, LabError

KINDS = ("networks", "subnets", "ports", "routers", "floatingips", "security_group_rules")
INTERFACE, GATEWAY = "network:router_interface", "network:router_gateway"


class Namespace:
    """A network namespace: the controller's, or a new one that lasts until it is closed or the lab ends."""

    def __init__(self, *, new: bool = True) -> None:
        self.pid = os.getpid()
        if new:
            self._holder = subprocess.Popen(
                ["unshare", "--net", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            self._holder.stdout.readline()
            self.pid = self._holder.pid

    def run(self, *command: str, stdin: str = "") -> None:
        entered = ["nsenter", f"--net=/proc/{self.pid}/ns/net", *command]
        result = subprocess.run(entered, input=stdin, capture_output=True, text=True)
        if result.returncode:
            raise LabError(f"{' '.join(command)} failed: {result.stderr}\n{stdin}")

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", stdin="\n".join(commands) + "\n")

    def set(self, setting: str, value: int) -> None:
        self.run("tee", f"/proc/sys/net/{setting}", stdin=str(value))

    def close(self) -> None:
        self._holder.communicate()


def _name(prefix: str, resource_id: str) -> str:
    return prefix + resource_id.replace("-", "")[:11]


class Router:
    def __init__(self) -> None:
        self.namespace = Namespace()
        self.namespace.set("ipv4/ip_forward", 1)
        self.ports: set[str] = set()
        self.addresses: set[str] = set()
        self.routes: set[str] = set()

    def configure(self, wanted_addresses: set[str], wanted_routes: set[str], rules: str) -> None:
        self.namespace.ip(
            *(f"route delete {route}" for route in self.routes - wanted_routes),
            *(f"address delete {address}" for address in self.addresses - wanted_addresses),
            *(f"address replace {address}" for address in wanted_addresses),
            *(f"route replace {route}" for route in wanted_routes),
        )
        self.addresses, self.routes = wanted_addresses, wanted_routes
        self.namespace.run("nft", "-f", "-", stdin=rules)


class Fabric:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stale = threading.Event()
        self._neutron = openstack.connection.Connection(
            config=openstack.config.OpenStackConfig(config_files=[str(CLOUDS_YAML)], load_envvars=False).get_one(
                "lab-admin"
            )
        ).network
        self._controller = Namespace(new=False)
        self._switches = Namespace()
        self._switches.set("bridge/bridge-nf-call-iptables", 1)
        self._rows: dict[str, dict[str, Resource]] = {}
        self._networks: set[str] = set()
        self._routers: dict[str, Router] = {}
        self._plugged: set[str] = set()
        threading.Thread(target=self._follow_neutron, daemon=True).start()

    def network_changed(self) -> None:
        if self._plugged:
            self._stale.set()

    def settle_network(self) -> None:
        with self._lock:
            self._reconcile()

    def plug(self, port_id: str) -> dict[str, object]:
        """Makes the socket for a machine's port, and returns what DHCP would tell the machine."""
        with self._lock:
            self._plugged.add(port_id)
            self._reconcile()
            port = self._rows["ports"][port_id]
            # A bridge per port, as with Neutron's hybrid plug. It must not answer for the controller's addresses.
            bridge, link = _name("qbr", port_id), _name("qvb", port_id)
            self._connect(port, self._controller, link)
            self._controller.ip(
                f"link add {bridge} up arp off type bridge mcast_snooping 0", f"link set {link} master {bridge}"
            )
            return {
                "bridge": bridge,
                "mac": port["mac_address"],
                "address": self._cidrs(port)[0],
                "gateway": self._rows["subnets"][port["fixed_ips"][0]["subnet_id"]]["gateway_ip"],
                "mtu": self._rows["networks"][port["network_id"]]["mtu"],
            }

    def unplug(self, port_id: str) -> None:
        with self._lock:
            self._plugged.remove(port_id)
            self._controller.ip(*(f"link delete {_name(prefix, port_id)}" for prefix in ("qvb", "qbr")))

    def _follow_neutron(self) -> None:
        while self._stale.wait():
            self._stale.clear()
            try:
                self.settle_network()
            except Exception:
                print(
                    f"openstack lab: the network no longer follows Neutron\n{traceback.format_exc()}", file=sys.stderr
                )

    def _reconcile(self) -> None:
        self._rows = {kind: self._list(kind) for kind in KINDS}
        rows = self._rows
        # A machine whose port has gone is cut off.
        gone = {"port_security_enabled": True, "fixed_ips": [], "allowed_address_pairs": [], "security_groups": []}
        links = {_name("qvo", port_id): rows["ports"].get(port_id, gone) for port_id in sorted(self._plugged)}
        rules = port_filter(links, rows["ports"].values(), rows["security_group_rules"].values())
        (LOG / "firewall.nft").write_text(rules)
        self._switches.run("nft", "-f", "-", stdin=rules)
        for router_id in self._routers.keys() - rows["routers"].keys():
            router = self._routers.pop(router_id)
            self._disconnect(router, set(router.ports))
            router.namespace.close()
        # The projects of tests without machines need no routers.
        in_use = {rows["ports"][port_id]["network_id"] for port_id in self._plugged & rows["ports"].keys()}
        for row in rows["routers"].values():
            ports = [port for port in rows["ports"].values() if self._belongs_to(row, port)]
            if row["id"] in self._routers or any(port["network_id"] in in_use for port in ports):
                self._update_router(row, ports)

    def _list(self, kind: str) -> dict[str, Resource]:
        reply = self._neutron.get(f"/{kind.replace('_', '-')}", raise_exc=True)
        return {row["id"]: row for row in reply.json()[kind]}

    def _belongs_to(self, router: Resource, port: Resource) -> bool:
        # The lists are read one after another, so a port's subnet may be missing. The next round will see it.
        known = all(fixed["subnet_id"] in self._rows["subnets"] for fixed in port["fixed_ips"])
        known = known and port["network_id"] in self._rows["networks"]
        return known and port["device_id"] == router["id"] and port["device_owner"] in (INTERFACE, GATEWAY)

    def _update_router(self, row: Resource, ports: list[Resource]) -> None:
        if row["id"] not in self._routers:
            self._routers[row["id"]] = Router()
        router = self._routers[row["id"]]
        self._disconnect(router, router.ports - {port["id"] for port in ports})
        wanted = set()
        for port in ports:
            link = _name("qr", port["id"])
            if port["id"] not in router.ports:
                self._connect(port, router.namespace, link)
                router.namespace.ip(f"link set {link} address {port['mac_address']}")
                router.ports.add(port["id"])
            wanted |= {f"{cidr} dev {link}" for cidr in self._cidrs(port)}
        rules = "flush ruleset"
        for port in ports:
            if port["device_owner"] == GATEWAY and addresses(port):
                uplink = _name("qr", port["id"])
                floating = [item for item in self._rows["floatingips"].values() if item["router_id"] == row["id"]]
                wanted |= {f"{item['floating_ip_address']}/32 dev {uplink}" for item in floating}
                snat = (row["external_gateway_info"] or {}).get("enable_snat")
                rules = translation(uplink, addresses(port)[0] if snat else None, floating)
        # There is no default route, so a packet for the outside is refused at once.
        router.configure(wanted, {f"{route['destination']} via {route['nexthop']}" for route in row["routes"]}, rules)
        # The controller forgets which router had a floating IP, as a gratuitous ARP would make it.
        self._controller.ip("neighbour flush all")

    def _cidrs(self, port: Resource) -> list[str]:
        return [
            f"{fixed['ip_address']}/{self._rows['subnets'][fixed['subnet_id']]['cidr'].partition('/')[2]}"
            for fixed in port["fixed_ips"]
            if fixed["ip_address"] in addresses(port)
        ]

    def _connect(self, port: Resource, namespace: Namespace, link: str) -> None:
        network = self._rows["networks"][port["network_id"]]
        if network["id"] not in self._networks:
            self._add_switch(network)
        self._wire(network, _name("qvo", port["id"]), namespace, link)

    def _disconnect(self, router: Router, port_ids: Iterable[str]) -> None:
        for port_id in port_ids:
            link = _name("qr", port_id)
            router.namespace.ip(*(f"route delete {route}" for route in router.routes), f"link delete {link}")
            router.routes = set()
            router.ports.remove(port_id)
            router.addresses = {address for address in router.addresses if not address.endswith(link)}

    def _add_switch(self, network: Resource) -> None:
        self._switches.ip(f"link add {_name('net', network['id'])} up type bridge mcast_snooping 0")
        self._networks.add(network["id"])
        if (physical := network["provider:physical_network"]) in PHYSICAL_NETWORKS:
            self._wire(network, physical, self._controller, physical)
            self._controller.ip(f"address add {PHYSICAL_NETWORKS[physical]} dev {physical}")

    def _wire(self, network: Resource, switch_port: str, namespace: Namespace, link: str) -> None:
        mtu = network["mtu"]
        self._switches.ip(
            f"link add {switch_port} mtu {mtu} type veth peer name {link} mtu {mtu} netns {namespace.pid}",
            f"link set {switch_port} up master {_name('net', network['id'])}",
        )
        namespace.ip(f"link set {link} up")
