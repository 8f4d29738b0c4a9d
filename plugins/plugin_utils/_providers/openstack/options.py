"""The keys of `cluster.yml` that are OpenStack's to read."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from ... import _input as parse
from ..._input import Section
from ..._problems import some
from ..._provision.firewall import Rule, read_extra_rules
from ..._provision.machine_options import MachineOptions, read_machine_options
from ..._provision.spec import ClusterSpec, Pool
from .login import Account
from .marks import LONGEST_MARK, Marks, digest

DEFAULT_CIDR = IPv4Network("192.168.12.0/24")
POLICIES = ("anti-affinity", "soft-anti-affinity", "affinity", "soft-affinity", "none")
MOST_BROUGHT_GROUPS = 8  # a port's mark has room for so many
MOST_BALANCER_RANGES = 7  # Neutron allows a port 10 address pairs; the virtual IP and the pods may take 3
MOST_BALANCER_ADDRESSES = 256


@dataclass(frozen=True)
class PoolOptions:
    size: str
    image: str
    policy: str
    machine: MachineOptions
    public_by_choice: bool  # and not by default


@dataclass(frozen=True)
class NetworkOptions:
    name: str | None
    subnet: str | None
    router: str | None
    external: str | None
    cidr: IPv4Network
    allocation_pool: tuple[IPv4Address, IPv4Address] | None
    mtu: int | None
    owner_rights: bool

    @property
    def brought(self) -> bool:
        return bool(self.name or self.subnet)


@dataclass(frozen=True)
class DnsOptions:
    zone: str | None
    ttl: int
    api_name: str | None
    ingress_domain: str | None


@dataclass(frozen=True)
class Options:
    account: Account
    network: NetworkOptions
    dns: DnsOptions
    pools: Mapping[str, PoolOptions]
    rules: tuple[Rule, ...]
    security_groups: tuple[str, ...]
    api_address: IPv4Address | None  # of the virtual IP or the load balancer
    balancer_addresses: tuple[IPv4Address, ...]  # MetalLB's
    balancer_provider: str | None
    key_pair: str | None
    config_drive: bool | None
    timeout: int

    @property
    def fixed_addresses(self) -> list[IPv4Address]:
        addresses = [address for pool in self.pools.values() for address in pool.machine.addresses]
        addresses += self.balancer_addresses
        return [address for address in (*addresses, self.api_address) if isinstance(address, IPv4Address)]


def read_options(spec: ClusterSpec, source: Section) -> Options:
    own, access, api = (source.section(key) for key in ("openstack", "access", "api"))
    machines = read_machine_options(spec, source)
    held = spec.api.kind in ("virtual_ip", "load_balancer")
    options = Options(
        account=Account(
            cloud=own.get("cloud", parse.text),
            region=own.get("region", parse.text),
            interface=own.get("interface", parse.choice("public", "internal", "admin")),
            ca_file=own.get("ca_file", lambda value: os.path.expanduser(parse.text(value))),
        ),
        network=_read_network(spec, source.section("network"), own),
        dns=_read_dns(spec, own.section("dns"), api),
        pools={pool.name: _read_pool(pool, source, machines[pool.name]) for pool in spec.pools},
        rules=tuple(read_extra_rules(source)),
        security_groups=access.get("security_groups", parse.items(parse.text, split=False), ()),
        api_address=api.get("address", _ipv4) if held else None,
        balancer_addresses=_read_balancer_addresses(spec, source.section("kubernetes")),
        balancer_provider=own.get("load_balancer_provider", parse.text),
        key_pair=own.get("key_pair", parse.text),
        config_drive=own.get("config_drive", parse.boolean),
        timeout=own.get("timeout", parse.integer(1, 86400), 900),
    )
    if len(options.security_groups) > MOST_BROUGHT_GROUPS:
        access.error("security_groups", f"names {len(options.security_groups)}; the limit is {MOST_BROUGHT_GROUPS}")
    elif not _port_marks_fit(spec, options):
        mend = "shorten it or the pools' names, or use fewer of access.security_groups or of MetalLB's ranges"
        source.error("name", f"makes a port's mark longer than Neutron's {LONGEST_MARK} characters: {mend}")
    if any(options.api_address in machine.addresses for machine in machines.values()):
        api.error("address", f"is {options.api_address}, which a pool also gives to a node")
    if twice := [
        str(a) for a, count in Counter(options.fixed_addresses).items() if count > 1 and a in options.balancer_addresses
    ]:
        source.section("kubernetes").error("balancer_addresses", f"hold {some(twice)}, which a node or the API has")
    if spec.kubernetes.pod_routing == "routed" and any(net.version == 6 for net in spec.kubernetes.pod_subnets):
        source.section("kubernetes").error("pod_routing", "is routed, which carries IPv4 pod ranges only here")
    return options


def _port_marks_fit(spec: ClusterSpec, options: Options) -> bool:
    """A port's mark lists each group and address pair that we add."""
    kubernetes = spec.kubernetes
    pods = () if kubernetes.pod_routing == "overlay" else kubernetes.pod_subnets
    own = ("nodes", "servers", "virtual IP")
    added = [digest(str(each)) for each in (*own, *options.security_groups, *pods, *kubernetes.balancer_addresses)]
    longest = max(spec.nodes, key=len, default="")
    return len(Marks(spec.name, "").write(longest, added=",".join(added))) <= LONGEST_MARK


def _read_balancer_addresses(spec: ClusterSpec, kubernetes: Section) -> tuple[IPv4Address, ...]:
    ranges = [each for each in spec.kubernetes.balancer_addresses if isinstance(each, IPv4Network)]
    if len(ranges) < len(spec.kubernetes.balancer_addresses):
        kubernetes.error("balancer_addresses", "(MetalLB's pools) must be IPv4 here")
    elif len(ranges) > MOST_BALANCER_RANGES or sum(each.num_addresses for each in ranges) > MOST_BALANCER_ADDRESSES:
        kubernetes.error(
            "balancer_addresses",
            f"(MetalLB's pools) may be {MOST_BALANCER_ADDRESSES} addresses in {MOST_BALANCER_RANGES} CIDR blocks at "
            f"most, and are {some(map(str, ranges))}: write one aligned block, such as 192.168.12.224/28",
        )
    else:
        return tuple(sorted({address for each in ranges for address in each}))
    return ()


def _read_network(spec: ClusterSpec, network: Section, own: Section) -> NetworkOptions:
    options = NetworkOptions(
        name=network.get("name", parse.text),
        subnet=network.get("subnet", parse.text),
        router=network.get("router", parse.text),
        external=own.get("external_network", parse.text),
        cidr=spec.cidr if isinstance(spec.cidr, IPv4Network) else DEFAULT_CIDR,
        allocation_pool=network.get("allocation_pool", _address_range),
        mtu=network.get("mtu", parse.integer(576, 9216)),
        owner_rights=network.get("owner_rights", parse.boolean, False),
    )
    if spec.cidr and (spec.cidr.version != 4 or not 8 <= spec.cidr.prefixlen <= 29):
        network.error("cidr", f"is {spec.cidr}: it must be an IPv4 range from /8 to /29")
    elif options.brought:
        for key in ("cidr", "dns_servers", "allocation_pool", "mtu", "router"):
            if key in network:
                network.error(key, "applies only to a network made here, and this one exists: leave it out")
    elif options.allocation_pool:
        first, last = options.cidr[2], options.cidr[-2]
        if not all(first <= address <= last for address in options.allocation_pool):
            network.error("allocation_pool", f"must lie between {first} and {last}")
    return options


def _read_dns(spec: ClusterSpec, dns: Section, api: Section) -> DnsOptions:
    options = DnsOptions(
        zone=dns.get("zone", _dns_name),
        ttl=dns.get("ttl", parse.integer(1), 300),
        api_name=api.get("dns_name", _dns_name),
        ingress_domain=dns.get("ingress", lambda value: _dns_name(parse.text(value).removeprefix("*."))),
    )
    if options.api_name and spec.api.kind == "none":
        api.error("dns_name", "needs an endpoint to point at, but api.kind is none")
    if not options.zone:
        if options.ingress_domain and "zone" not in dns:
            dns.error("zone", "is missing: name the Designate zone that is to hold the ingress wildcard")
        return options
    if "dns_name" not in api and "ingress" not in dns:
        dns.error("zone", "has no record to hold: set api.dns_name or openstack.dns.ingress")
    for section, key, name in ((api, "dns_name", options.api_name), (dns, "ingress", options.ingress_domain)):
        if name and not f".{name}".endswith(f".{options.zone}"):
            section.error(key, f"is {name}, which is not in the zone {options.zone}")
    if options.api_name and spec.api.kind == "address":
        api.get("address", _ipv4)  # the record has to hold it
    return options


def _read_pool(pool: Pool, source: Section, machine: MachineOptions) -> PoolOptions:
    section = source.section("pools").section(pool.name)
    if machine.boot_disk.type and "size" not in section.section("boot_disk"):
        section.section("boot_disk").error("size", "is missing: write the boot volume's size in GiB")
    default_policy = "soft-anti-affinity" if pool.role == "server" else "none"
    return PoolOptions(
        size=section.require("size", parse.text, "", "name a flavor, or give its id"),
        image=section.require("image", parse.text, "", "name an image, or give its id"),
        policy=section.get("server_group", parse.choice(*POLICIES), default_policy),
        machine=machine,
        public_by_choice="public_ips" in section or "public_ips" in source.section("network"),
    )


def _ipv4(value: Any) -> IPv4Address:
    try:
        return IPv4Address(str(value).strip())
    except ValueError:
        raise ValueError("it must be an IPv4 address") from None


def _address_range(value: Any) -> tuple[IPv4Address, IPv4Address]:
    try:
        ends = [value["start"], value["end"]] if isinstance(value, Mapping) else str(value).split("-")
        first, last = map(_ipv4, ends)
    except (KeyError, ValueError):
        raise ValueError("it must be two addresses, such as 192.168.12.20-192.168.12.99") from None
    if first > last:
        raise ValueError("the lower address comes first")
    return first, last


def _dns_name(value: Any) -> str:
    name = parse.host_name(value)
    if ":" in name or name.replace(".", "").isdecimal():
        raise ValueError("it must be a DNS name")
    return name
