"""Starts MariaDB, RabbitMQ, memcached and the services, from the snapshot of a migrated and seeded cloud."""

import shutil
from collections.abc import Sequence
from functools import partial

from .config import debian_environment, service_environment, write_config
from .layout import (
    DEBIAN,
    ETC,
    LOG,
    MARIADB_PORT,
    MEMCACHED_PORT,
    PYTHON,
    READY,
    RUN,
    SERVICES,
    SNAPSHOT,
    SOURCE,
    STATE,
)
from .processes import Daemons, listening

# The data is thrown away, so nothing needs to reach the disk.
MARIADB_OPTIONS = (
    "--no-defaults",
    "--user=root",
    f"--basedir={DEBIAN}/usr",
    f"--datadir={STATE}/mariadb",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=0",
    "--innodb-file-per-table=0",
    "--innodb-log-file-size=32M",
    "--innodb-use-native-aio=0",
    "--debug-no-sync",
)
ERLANG_OPTIONS = (
    "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none"
)


def prepare_run_folder() -> None:
    shutil.rmtree(RUN, ignore_errors=True)
    for folder in (STATE, LOG, READY, RUN / "tmp", RUN / "rabbitmq"):
        folder.mkdir(parents=True)
    write_config()


def start_from_snapshot(daemons: Daemons, services: Sequence[str]) -> None:
    prepare_run_folder()
    start_rabbitmq(daemons)
    shutil.copytree(SNAPSHOT, STATE, dirs_exist_ok=True)
    types = ", ".join(f"'{SERVICES[name].type}'" for name in services)
    # A service that does not run is not in the catalog either.
    start_databases(daemons, [f"UPDATE keystone.service SET enabled = type IN ({types});"])
    start_services(daemons, services)


def start_databases(daemons: Daemons, statements: Sequence[str]) -> None:
    script = ETC / "init.sql"
    script.write_text("\n".join(statements) + "\n")
    mariadb = [
        DEBIAN / "usr/sbin/mariadbd",
        *MARIADB_OPTIONS,
        f"--init-file={script}",
        f"--socket={RUN}/mariadb.sock",
        f"--pid-file={RUN}/mariadb.pid",
        "--bind-address=127.0.0.1",
        "--skip-name-resolve",
        "--max-connections=600",
    ]
    daemons.start("mariadb", mariadb, debian_environment())
    memcached = [DEBIAN / "usr/bin/memcached", "--user=root", "--listen=127.0.0.1", f"--port={MEMCACHED_PORT}"]
    daemons.start("memcached", memcached, debian_environment())
    daemons.wait_for("mariadb", partial(listening, MARIADB_PORT))


def start_rabbitmq(daemons: Daemons) -> None:
    home = RUN / "rabbitmq"
    (home / "rabbitmq.config").write_text('[{rabbit, [{tcp_listeners, [{"127.0.0.1", 5672}]}]}].\n')
    (home / "plugins").write_text("[].\n")
    (home / "inetrc").write_text("{lookup, [file]}.\n")
    (script,) = DEBIAN.glob("usr/lib/rabbitmq/lib/rabbitmq_server-*/sbin/rabbitmq-server")
    environment = debian_environment()
    environment |= {
        "PATH": f"{DEBIAN}/usr/lib/erlang/bin:{environment['PATH']}",
        "ERL_INETRC": str(home / "inetrc"),
        "RABBITMQ_NODENAME": "lab@localhost",
        "RABBITMQ_MNESIA_BASE": str(home),
        "RABBITMQ_LOG_BASE": str(home),
        "RABBITMQ_LOGS": "-",
        "RABBITMQ_CONF_ENV_FILE": str(home / "none"),
        "RABBITMQ_CONFIG_FILE": str(home / "rabbitmq.config"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "plugins"),
        "RABBITMQ_PLUGINS_DIR": str(script.parents[1] / "plugins"),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": ERLANG_OPTIONS,
    }
    daemons.start("epmd", [DEBIAN / "usr/lib/erlang/bin/epmd", "-address", "127.0.0.1"], environment)
    daemons.start("rabbitmq", [script], environment)


def start_services(daemons: Daemons, services: Sequence[str], group: str = "services") -> None:
    daemons.start(group, [PYTHON / "bin/python", SOURCE / "hosted/launch.py", *services], service_environment())
    for service in services:
        for program in ("api", *SERVICES[service].workers):
            daemons.wait_for(f"{service}-{program}", (READY / f"{service}-{program}").exists)
