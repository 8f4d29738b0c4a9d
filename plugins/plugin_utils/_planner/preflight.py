"""Checks that a host can run k3s, before it is changed. `k3s_preflight_skip` waives a check by its name."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping

from .._facts import MachineFacts
from .._problems import Problems, some
from .._render.addresses import attachment_of
from .assets import ARCHITECTURES
from .orders import Order
from .situation import Host, Situation
from .versions import FIRST_WITHOUT_CGROUP_V1

# A little under k3s's stated minimums, because the kernel keeps some of a machine's memory.
LEAST_MEMORY_MB = {"server": 1700, "agent": 400}
LEAST_DISK_MB = 2048
MOST_CLOCK_SKEW = 30
CONTROLLERS = ("cpu", "memory", "pids")
KUBELET_PORT = 10250
ETCD_PORTS = (2379, 2380)


def preflight(situation: Situation, orders: Mapping[str, Order], problems: Problems) -> None:
    machines = {name: machine for name, host in situation.hosts.items() if (machine := host.facts.machine)}
    usual_clock = statistics.median_low([machine.clock_offset for machine in machines.values()] or [0])
    for name, order in orders.items():
        host, machine = situation.hosts[name], machines.get(name)
        if machine is None:
            continue
        for message in _blockers(situation, host, machine, order):
            problems.error(message, name)
        for check, message in _doubts(situation, host, machine, order, usual_clock) if order.restart else ():
            if check not in host.node.skipped_checks:
                problems.error(f"{message} To go on anyway, add {check} to k3s_preflight_skip.", name)
    _check_addresses_differ(situation, problems)


def _blockers(situation: Situation, host: Host, machine: MachineFacts, order: Order) -> Iterator[str]:
    if not machine.has_systemd:
        yield "The host does not run systemd, which k3s.service needs."
    if machine.architecture not in ARCHITECTURES:
        yield f"k3s has no release for {machine.architecture}."
    attachment = attachment_of(situation.settings, host.node, host.facts)
    present = some(address for addresses in machine.interfaces.values() for address in addresses) or "none"
    for address in attachment.addresses:
        if not machine.interface_with(address):
            yield f"ip is {address}, but the host's addresses are {present}. For an address behind NAT, use access_ip."
    if host.node.flannel_interface and attachment.interface not in machine.interfaces:
        yield f"flannel_interface is {host.node.flannel_interface}, but the host has {some(machine.interfaces)}."
    elif not attachment.addresses:
        yield f"The node's address cannot be found from its default route: set ip (the host has {present})."
    node = situation.node_of(host)
    if node and node.addresses and attachment.addresses and attachment.addresses[0] not in node.addresses:
        if host.facts.datastore == "etcd":
            yield f"An etcd member cannot move from {node.addresses[0]} to another address: replace or reset it."
        elif node.ready and not host.is_member:
            yield f"A Ready node at {node.addresses[0]} has this name. If it is gone, wait until it is NotReady."
    if order.packages and machine.package_manager is None:
        yield f"{some(order.packages)} cannot be installed here, for want of a package manager: add it to the image."


def _doubts(
    situation: Situation, host: Host, machine: MachineFacts, order: Order, usual_clock: float
) -> Iterator[tuple[str, str]]:
    if missing := [name for name in CONTROLLERS if name not in machine.cgroup_controllers]:
        yield "cgroups", f"The kubelet needs the cgroup controllers {some(missing)}: enable them at boot."
    if machine.cgroup_version == 1 and order.version >= FIRST_WITHOUT_CGROUP_V1:
        yield "cgroups", f"{order.version} refuses cgroup v1: boot with systemd.unified_cgroup_hierarchy=1."
    if machine.default_interface is None:
        yield "route", "k3s needs a default route, even in an air gap; a dummy one will do."
    if abs(skew := machine.clock_offset - usual_clock) > MOST_CLOCK_SKEW:
        yield "clock", f"The clock is {skew:+.0f} s from the other nodes', which breaks certificates: set up NTP."
    if order.assets and machine.free_disk_mb < LEAST_DISK_MB:
        yield "disk", f"{host.node.data_dir} has {machine.free_disk_mb} MB free, and needs {LEAST_DISK_MB} MB."
    if host.facts.version is not None:
        return
    if machine.memory_mb < LEAST_MEMORY_MB[host.node.role]:
        yield (
            "memory",
            f"{machine.memory_mb} MB of memory is too little: {LEAST_MEMORY_MB[host.node.role]} MB is the least.",
        )
    needed = [KUBELET_PORT, *([situation.settings.network.api_port] if host.node.is_server else [])]
    needed += ETCD_PORTS if host.node.runs_etcd and situation.datastore == "etcd" else ()
    if taken := [str(port) for port in needed if port in machine.listening_ports]:
        yield "ports", f"Another program listens on port {some(taken)}, which k3s needs: stop it."


def _check_addresses_differ(situation: Situation, problems: Problems) -> None:
    by_address: dict[str, list[str]] = {}
    for host in situation.declared:
        if address := situation.address_of(host):
            by_address.setdefault(address, []).append(host.name)
    for address, names in by_address.items():
        if len(names) > 1:
            problems.error(f"{some(names)} all have the address {address}: set ip on each to one of its own.")
