"""The machine's name, addresses and interfaces."""

import contextlib
import ipaddress
import json
import secrets
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import files, log, service
from .config import Config
from .log import Fatal

NODE_FILES = Path("/etc/rancher/node")
_SYSCTLS = ("ipv4/conf/all/forwarding", "ipv4/conf/default/forwarding", "bridge/bridge-nf-call-iptables")


@dataclass(frozen=True)
class Interface:
    name: str
    address: ipaddress.IPv4Interface
    mtu: int


@dataclass(frozen=True)
class Node:
    name: str
    ip: str
    external_ips: list[str]


def identify(config: Config) -> Node:
    default = interface(None)
    name = (config["node-name"] or socket.gethostname()).lower()
    if config["with-node-id"]:
        name += "-" + _remembered("id", 4)
    addresses = [ipv4("node-ip", text) for text in config["node-ip"]]
    if not addresses:
        addresses = [str((interface(config["flannel-iface"]) if config["flannel-iface"] else default).address.ip)]
    return Node(name, addresses[0], [ipv4("node-external-ip", text) for text in config["node-external-ip"]])


def password() -> str:
    return _remembered("password", 16)


def interface(name: str | None) -> Interface:
    """The named interface, or the one that holds the default route."""
    if not name:
        routes = ip("route", "show", "default")
        if not routes:
            raise Fatal('no default routes found in "/proc/net/route" or "/proc/net/ipv6_route"')
        name = routes[0]["dev"]
    for link in ip("address", "show"):
        addresses = [entry for entry in link["addr_info"] if entry.get("scope") == "global"]
        if link["ifname"] == name and addresses:
            address = ipaddress.IPv4Interface((addresses[0]["local"], addresses[0]["prefixlen"]))
            return Interface(link["ifname"], address, link["mtu"])
    raise Fatal(f"unable to find interface {name}, or it has no global unicast address")


def ip(*words: str) -> list[dict[str, Any]]:
    return json.loads(service.call("ip", "-4", "-json", *words))


def ipv4(option: str, text: str) -> str:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        raise Fatal(f"invalid {option} {text}") from None
    if address.version == 6:
        raise log.not_implemented(f"IPv6 (--{option} {text})")
    return text


def enable_forwarding() -> None:
    for name in _SYSCTLS:
        with contextlib.suppress(OSError):  # k3s carries on as well
            Path("/proc/sys/net", name).write_text("1")


def _remembered(name: str, size: int) -> str:
    if not files.read(NODE_FILES / name):
        files.write(NODE_FILES / name, secrets.token_hex(size) + "\n")
    return files.read(NODE_FILES / name)
