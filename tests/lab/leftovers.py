"""Looks for anything that machines have left on the host, without trusting their records."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local import bridge, cgroups, firewall, host

from . import session


def find() -> list[str]:
    """Inside the lab, the lab's own command, cgroup and namespace do not count."""
    inside = "SLIPWAY_LAB_DIR" in os.environ
    own = cgroups.path(session.CGROUP) if inside else None
    places = [str(host.state_folder())] + ([] if inside else [str(session.FOLDER), str(session.NAMESPACE)])
    groups = [group for group in cgroups.existing() if group != own]
    mounts = [line.split()[4] for line in host.read(Path("/proc/self/mountinfo")).splitlines()]
    return [
        *(f"process {process}" for process in _processes(own)),
        *(f"mount {mount}" for mount in mounts if any(Path(mount).is_relative_to(place) for place in places)),
        *(f"link {name}" for name in bridge.links() if bridge.LINK_NAME.fullmatch(name)),
        *(f"cgroup {group}" for group in groups),
        *(f"firewall table inet {table}" for table in (firewall.tables() if host.has("nft") else ())),
        *(f"firewall rule {rule}" for rule in firewall.iptables_forward_chain() if '--comment "slipway ' in rule),
    ]


def _processes(own: Path | None) -> Iterator[str]:
    machine_or_lab = re.compile(rf"^0::(?:/machine\.slice)?/({cgroups.PREFIX}[^/\n]+)", re.MULTILINE)
    for folder in Path("/proc").glob("[0-9]*"):
        group = machine_or_lab.search(host.read(folder / "cgroup"))
        command = host.read(folder / "cmdline").replace("\0", " ").strip()
        in_group = group and not (own and group[1] == own.name)
        if command and (in_group or re.match(r"(sh keeper\.sh |systemd-nspawn .*--machine=)slipway-", command)):
            yield f"{folder.name}: {command[:100]}"


def report() -> int:
    found = find()
    print("\n".join(found) or "No process, mount, link, cgroup or firewall rule is left.")
    return 1 if found else 0
