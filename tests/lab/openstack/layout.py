"""Where the cloud's parts live. Both the lab's Python and the cloud's own import this."""

from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).parent
REPOSITORY = SOURCE.parents[2]

CACHE = Path("/var/cache/slipway/openstack")
PYTHON = CACHE / "python"
DEBIAN = CACHE / "debian"
SNAPSHOT = CACHE / "snapshot"

# Fixed, because Glance stores absolute paths. The lab's lock keeps a second cloud out.
RUN = CACHE / "run"
STATE = RUN / "state"
ETC = RUN / "etc"
LOG = RUN / "log"
READY = RUN / "ready"
CLOUDS_YAML = ETC / "clouds.yaml"
CA_CERTIFICATE = STATE / "tls/ca.pem"

MARIADB_PORT = 3306
RABBITMQ_PORT = 5672
MEMCACHED_PORT = 11211
CONTROL_PORT = 7000
CONTROL_URL = f"http://127.0.0.1:{CONTROL_PORT}"

REGION = "RegionOne"
PASSWORD = "lab-only-password"
COMPUTE_ZONES = {"compute-1": "zone-a", "compute-2": "zone-b", "compute-3": "zone-c"}
# Networks that the controller is plugged into, at their gateway address.
PHYSICAL_NETWORKS = {"public": "203.0.113.1/24", "provider": "198.51.100.1/24"}


class LabError(Exception):
    """The lab cannot go on; the message says why."""


class Service(NamedTuple):
    type: str
    port: int
    path: str = ""
    workers: tuple[str, ...] = ()

    @property
    def internal_port(self) -> int:
        return self.port + 10000

    @property
    def public_url(self) -> str:
        return f"https://127.0.0.1:{self.port}{self.path}"

    @property
    def internal_url(self) -> str:
        return f"http://127.0.0.1:{self.internal_port}{self.path}"


SERVICES = {
    "keystone": Service("identity", 5000, "/v3"),
    "placement": Service("placement", 8778),
    "nova": Service("compute", 8774, "/v2.1", ("conductor", "scheduler", *COMPUTE_ZONES)),
    "neutron": Service("network", 9696),
    "glance": Service("image", 9292),
    "cinder": Service("block-storage", 8776, "/v3", ("scheduler", "volume")),
    "octavia": Service("load-balancer", 9876, "", ("octavia_worker", "driver_agent")),
    "designate": Service("dns", 9001, "", ("central", "worker", "mdns", "producer")),
    "heat": Service("orchestration", 8004, "/v1/%(project_id)s", ("engine",)),
}
CORE = ("keystone", "placement", "nova", "neutron", "glance")
OPTIONAL = tuple(name for name in SERVICES if name not in CORE)


def login(user: str, project: str, *, public: bool = False) -> dict[str, object]:
    """An entry of clouds.yaml. Only the public endpoints count requests and suffer injected faults."""
    keystone = SERVICES["keystone"]
    return {
        "auth": {
            "auth_url": keystone.public_url if public else keystone.internal_url,
            "username": user,
            "password": PASSWORD,
            "project_name": project,
            "user_domain_id": "default",
            "project_domain_id": "default",
        },
        "region_name": REGION,
        "interface": "public" if public else "internal",
        "cacert": str(CA_CERTIFICATE),
    }
