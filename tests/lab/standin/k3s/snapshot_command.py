"""`k3s etcd-snapshot`, a client of the running server."""

import json
from typing import Any

import yaml

from . import admin, log, options
from . import config as configuration
from .log import Fatal

_OPERATIONS = {"save": "save", "ls": "list", "list": "list", "l": "list", "delete": "delete", "prune": "prune"}
_TIMEOUT_SECONDS = 120


def main(arguments: list[str]) -> None:
    operation = _OPERATIONS.get(arguments[0] if arguments else "")
    if not operation:
        raise Fatal("usage: k3s etcd-snapshot save|ls|delete|prune [options]")
    config = configuration.load("etcd-snapshot", options.SNAPSHOT, arguments[1:])
    config.check_support()
    if operation == "save" and config.words:
        raise Fatal("this command does not take any arguments")
    if operation == "delete" and not config.words:
        raise Fatal("no snapshots given for removal")
    if config["output"] not in ("table", "json", "yaml"):
        raise Fatal(f"invalid output format: {config['output']}")
    request = {
        "operation": operation,
        "name": config["name"],
        "names": config.words,
        "dir": config["etcd-snapshot-dir"],
        "compress": config["etcd-snapshot-compress"],
        "retention": config["etcd-snapshot-retention"],
    }
    server = admin.server(config, config["etcd-server"], config["etcd-token"], _TIMEOUT_SECONDS)
    result = server.json("POST", "/db/snapshot", request)
    if operation == "list":
        print(listing(result["items"], config["output"]))
    for name in result.get("created", []):
        log.info(f"Snapshot {name} saved.")
    for name in result.get("deleted", []):
        log.info(f"Snapshot {name} deleted.")
    for name in sorted(set(config.words) - set(result.get("deleted", []))):
        log.warning(f"Snapshot {name} not found.")


def listing(items: list[dict[str, Any]], form: str) -> str:
    document = {"kind": "List", "apiVersion": "v1", "items": items}
    if form != "table":
        return json.dumps(document, indent=2) if form == "json" else yaml.safe_dump(document)
    rows = [("Name", "Location", "Size", "Created")]
    for spec, status in ((item["spec"], item["status"]) for item in items):
        rows.append((spec["snapshotName"], spec["location"], status["size"], status["creationTime"]))
    return admin.columns(rows)
