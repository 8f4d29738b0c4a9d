"""Looks for anything that machines have left on the host, without trusting their records."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.slipway.k3s.plugins.plugin_utils._providers.local import bridge, cgroups, firewall, host

from . import lock, session


def find() -> list[str]:
    ignored = _neighbours()
    places = [host.state_folder(), *(() if lock.holder() else (session.FOLDER, session.NAMESPACE))]
    mounts = [Path(line.split()[4]) for line in host.read(Path("/proc/self/mountinfo")).splitlines()]
    return [
        *(f"process {process}" for process in _processes(ignored)),
        *(f"mount {mount}" for mount in mounts if any(map(mount.is_relative_to, places))),
        *(f"link {name}" for name in bridge.links() if bridge.LINK_NAME.fullmatch(name)),
        *(f"cgroup {group}" for group in cgroups.existing() if group.name not in ignored),
        *(f"firewall table inet {table}" for table in (firewall.tables() if host.has("nft") else ())),
        *(f"firewall rule {rule}" for rule in firewall.iptables_forward_chain() if '--comment "slipway ' in rule),
    ]


def _neighbours() -> set[str]:
    """The cgroups of a lab that is at work, when seen from the host; of the host's own clusters, from the lab."""
    if "SLIPWAY_LAB_DIR" in os.environ:
        state = host.DEFAULT_STATE_FOLDER
    elif lock.holder():
        state = session.STATE
    else:
        return set()
    return {group.name for group in (cgroups.path(session.CGROUP), *session.machine_cgroups(state))}


def _processes(ignored: set[str]) -> Iterator[str]:
    """Also those whose cgroup is not where it should be."""
    for folder in Path("/proc").glob("[0-9]*"):
        command = host.read(folder / "cmdline").replace("\0", " ").strip()
        group = re.search(rf"^0::.*?/({cgroups.PREFIX}(lab|[0-9a-f]{{32}})[^/\n]*)", host.read(folder / "cgroup"), re.M)
        ours = group[1] not in ignored if group else re.match(r"systemd-nspawn .*--machine=slipway-", command)
        if command and ours:
            yield f"{folder.name}: {command[:100]}"


def report() -> int:
    found = find()
    print("\n".join(found) or "No process, mount, link, cgroup or firewall rule is left.")
    return 1 if found else 0
