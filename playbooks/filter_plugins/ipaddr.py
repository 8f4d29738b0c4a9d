# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The bare `ipaddr` filter, as far as kubespray's group_vars use it, so that they need no other collection.

It hides the real filter from these playbooks, so it refuses any query that it does not answer alike.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

Interface = ipaddress.IPv4Interface | ipaddress.IPv6Interface


def _is_range(value: Interface) -> bool:
    return value.network.num_addresses > 1 and value.ip == value.network.network_address


QUERIES: dict[str, Callable[[Interface], Any]] = {
    "address": lambda value: None if _is_range(value) and value.network.num_addresses > 2 else str(value.ip),
    "net": lambda value: str(value.network) if _is_range(value) else None,
    "netmask": lambda value: str(value.netmask),
    "network": lambda value: str(value.network.network_address),
    "prefix": lambda value: value.network.prefixlen,
    "size": lambda value: value.network.num_addresses,
    "subnet": lambda value: str(value.network),
}


def ipaddr(value: Any, query: str | int = "") -> Any:
    """False for a value that is no address. A list keeps the items that have an answer."""
    asked = str(query)
    is_index = asked.removeprefix("-").isdecimal()
    if asked and not is_index and asked not in QUERIES:
        raise AnsibleFilterError(
            f"This ipaddr answers only an index or {', '.join(QUERIES)}. For {asked!r}, write ansible.utils.ipaddr."
        )
    if isinstance(value, list | tuple):
        return [answer for item in value if (answer := ipaddr(item, query))]
    written = str(value).strip()
    try:
        interface = ipaddress.ip_interface(written)
        if is_index and interface.network.num_addresses == 1:
            return written
        if is_index:
            return f"{interface.network[int(asked)]}/{interface.network.prefixlen}"
    except (ValueError, IndexError):
        return False
    return QUERIES[asked](interface) if asked else written


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"ipaddr": ipaddr}
