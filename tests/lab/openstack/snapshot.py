"""Migrates and seeds a cloud once, and keeps its state for every later start."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from .cloud import MARIADB_OPTIONS, prepare_run_folder, start_databases, start_rabbitmq, start_services
from .config import MYSQL, config_file, debian_environment, service_environment
from .install import STAMP, build_once
from .layout import DEBIAN, PASSWORD, PYTHON, REGION, SERVICES, SNAPSHOT, SOURCE, STATE
from .processes import Daemons, run

KEY_OWNER = "--keystone-user root --keystone-group root"
# The slowest come first, since two run at a time.
MIGRATIONS = {
    "nova": (
        "nova-manage api_db sync",
        f"nova-manage cell_v2 map_cell0 --database_connection {MYSQL}/nova_cell0",
        "nova-manage cell_v2 create_cell --name cell1",
        "nova-manage db sync",
    ),
    "keystone": (
        "keystone-manage db_sync",
        f"keystone-manage fernet_setup {KEY_OWNER}",
        f"keystone-manage credential_setup {KEY_OWNER}",
        f"keystone-manage bootstrap --bootstrap-password {PASSWORD} --bootstrap-region-id {REGION}"
        f" --bootstrap-public-url {SERVICES['keystone'].public_url}"
        f" --bootstrap-internal-url {SERVICES['keystone'].internal_url}",
    ),
    "neutron": ("neutron-db-manage upgrade heads",),
    "glance": ("glance-manage db sync",),
    "placement": ("placement-manage db sync",),
    "cinder": ("cinder-manage db sync",),
    "octavia": ("octavia-db-manage upgrade head",),
    "designate": ("designate-manage database sync",),
    "heat": ("heat-manage db_sync",),
}


def ensure_snapshot() -> None:
    inputs = (PYTHON / STAMP, DEBIAN / STAMP, *(SOURCE / name for name in ("snapshot.py", "hosted/seed.py")))
    build_once(SNAPSHOT, "".join(path.read_text() for path in inputs) + repr(SERVICES), _build)


def _build() -> None:
    prepare_run_folder()
    _make_certificates()
    install_db = [DEBIAN / "usr/bin/mariadb-install-db", *MARIADB_OPTIONS, "--auth-root-authentication-method=normal"]
    run("mariadb", [*install_db, "--skip-test-db", "--skip-name-resolve", "--force"], debian_environment())
    daemons = Daemons()
    try:
        start_rabbitmq(daemons)
        databases = (*SERVICES, "nova_api", "nova_cell0")
        start_databases(daemons, [f"CREATE DATABASE {name} CHARACTER SET utf8;" for name in databases])
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda service: _manage(service, *MIGRATIONS[service]), MIGRATIONS))
        start_services(daemons, ["keystone"], "identity")
        _seed("identity")
        start_services(daemons, [name for name in SERVICES if name not in ("keystone", "heat")])
        _manage("nova", "nova-manage cell_v2 discover_hosts")
        _manage("designate", f"designate-manage pool update --file {SOURCE}/etc/pools.yaml")
        _seed("resources")
        daemons.stop("services", "identity")
        shutdown = [DEBIAN / "usr/bin/mariadb", "--no-defaults", "-h127.0.0.1", "-uroot", "-eSHUTDOWN"]
        run("mariadb", shutdown, debian_environment())
        daemons.join("mariadb")
    finally:
        daemons.stop()
    shutil.copytree(STATE, SNAPSHOT, ignore=shutil.ignore_patterns("*.sock"))


def _manage(service: str, *commands: str) -> None:
    for command in commands:
        program, *arguments = command.split()
        configured = [PYTHON / "bin" / program, "--config-file", config_file(service), *arguments]
        run(f"{service}-manage", configured, service_environment())


def _seed(part: str) -> None:
    run("seed", [PYTHON / "bin/python", SOURCE / "hosted/seed.py", part], service_environment())


def _make_certificates() -> None:
    """A private CA, and the certificate of the public endpoints."""
    tls = STATE / "tls"
    tls.mkdir()
    for name, options in {
        "ca": "-addext keyUsage=critical,keyCertSign -addext basicConstraints=critical,CA:TRUE",
        "server": f"-CA {tls}/ca.pem -CAkey {tls}/ca.key -addext basicConstraints=CA:FALSE"
        " -addext subjectAltName=IP:127.0.0.1",
    }.items():
        request = f"req -x509 -newkey rsa:2048 -noenc -days 7300 -subj /CN=lab-{name} {options}"
        files = f"-keyout {tls}/{name}.key -out {tls}/{name}.pem"
        run("openssl", [PYTHON / "bin/openssl", *request.split(), *files.split()], service_environment())
