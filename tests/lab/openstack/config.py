"""Writes the services' configuration and the clients' clouds.yaml."""

import json
import os
import shutil
import sysconfig
from pathlib import Path

from .layout import CACHE, CLOUDS_YAML, DEBIAN, ETC, PASSWORD, PYTHON, REPOSITORY, RUN, SERVICES, SOURCE, STATE, login

MYSQL = "mysql+pymysql://root@127.0.0.1"
SERVICE_LOGIN = f"""auth_type = password
auth_url = {SERVICES["keystone"].internal_url}
username = service
password = {PASSWORD}
project_name = service
user_domain_id = default
project_domain_id = default"""


def config_file(service: str) -> Path:
    return ETC / service / ("glance-api.conf" if service == "glance" else f"{service}.conf")


def write_config() -> None:
    for service in SERVICES:
        shipped = PYTHON / "etc" / service
        for folder in (ETC / service, STATE / service):
            folder.mkdir(parents=True, exist_ok=True)
        for paste in shipped.glob("*api-paste.ini"):
            shutil.copy(paste, ETC / service)
        template = (SOURCE / "etc/common.conf").read_text() + (SOURCE / f"etc/{service}.conf").read_text()
        text = template.format(
            service=service,
            state=STATE / service,
            tls=STATE / "tls",
            shipped=shipped,
            mysql=MYSQL,
            login=SERVICE_LOGIN,
            password=PASSWORD,
            keystone=SERVICES["keystone"].internal_url,
            keystone_public=SERVICES["keystone"].public_url,
        )
        config_file(service).write_text(text)
    clouds = {
        "lab": login("member", "lab", public=True),
        "lab-direct": login("member", "lab"),
        "lab-admin": login("admin", "admin"),
    }
    CLOUDS_YAML.write_text(json.dumps({"clouds": clouds}, indent=2))


def service_environment() -> dict[str, str]:
    """Built from nothing, so that neither a proxy nor the user's own cloud reaches a service."""
    return {
        "PATH": os.pathsep.join([str(PYTHON / "bin"), os.defpath]),
        "HOME": str(RUN),
        "TMPDIR": str(RUN / "tmp"),
        "LANG": "C.UTF-8",
        "XDG_CACHE_HOME": str(CACHE / "entry-points"),
        "PYTHONPATH": os.pathsep.join([str(REPOSITORY), str(SOURCE / "hosted")]),
        "PYTHONWARNINGS": "ignore",
        "ASGI_WORKERS": "1",
        "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
        "OS_NOVA_DISABLE_EVENTLET_PATCHING": "true",
        "OS_CINDER_DISABLE_EVENTLET_PATCHING": "true",
        "OS_CLIENT_CONFIG_FILE": str(CLOUDS_YAML),
        **{f"OS_{service.upper()}_CONFIG_DIR": str(ETC / service) for service in SERVICES},
    }


def debian_environment() -> dict[str, str]:
    triplet = sysconfig.get_config_var("MULTIARCH")
    return {
        "PATH": os.pathsep.join([os.defpath, str(DEBIAN / "usr/sbin"), str(DEBIAN / "usr/bin")]),
        "LD_LIBRARY_PATH": os.pathsep.join(str(DEBIAN / folder / triplet) for folder in ("usr/lib", "lib")),
        "HOME": str(RUN),
        "TMPDIR": str(RUN / "tmp"),
        "LANG": "C.UTF-8",
    }
