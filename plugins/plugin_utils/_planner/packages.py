"""The distribution packages and services that a node needs."""

from __future__ import annotations

from .._facts import MachineFacts
from .._settings.model import HostPackage, NodeSettings

KEEPALIVED = (HostPackage("keepalived", "keepalived"), HostPackage("curl", "curl"))


def looked_for(node: NodeSettings) -> list[str]:
    """What the probe has to look for, before it is known which of it the node needs."""
    return [package.provides for package in (*KEEPALIVED, *node.packages)]


def missing_packages(node: NodeSettings, machine: MachineFacts | None, holds_virtual_ip: bool) -> list[str]:
    if machine is None:
        return []
    needed = [*node.packages, *(KEEPALIVED if holds_virtual_ip else ())]
    return list(dict.fromkeys(_name(each, machine) for each in needed if each.provides not in machine.programs))


def wanted_services(node: NodeSettings) -> list[str]:
    return list(node.services)


def _name(package: HostPackage, machine: MachineFacts) -> str:
    return next((package.other_names[name] for name in machine.os_names if name in package.other_names), package.name)
