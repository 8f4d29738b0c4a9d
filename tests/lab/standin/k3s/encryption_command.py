"""`k3s secrets-encrypt`, a client of the running server."""

import json
from typing import Any

from . import admin, options

_TIMEOUT_SECONDS = 70


def main(arguments: list[str]) -> None:
    verb, config = admin.parse("secrets-encrypt", ["status", "rotate-keys"], options.SECRETS_ENCRYPT, arguments)
    server = admin.server(config, config["server"], config["token"], _TIMEOUT_SECONDS)
    if verb == "rotate-keys":
        server.send("PUT", "/v1-k3s/encrypt/config", b'{"stage": "rotate_keys"}')
        print("keys rotated, reencryption started")
        return
    status = server.get("/v1-k3s/encrypt/status")
    print(json.dumps(status, indent="\t") if config["output"].lower() == "json" else describe(status))


def describe(status: dict[str, Any]) -> str:
    if "enable" not in status:
        return "Encryption Status: Disabled, no configuration file found"
    rows = [("Active", "Key Type", "Name"), ("------", "--------", "----"), (" *", *status["activekey"].split())]
    rows += [("", *key.split()) for key in status.get("inactivekeys", [])]
    return f"""Encryption Status: Enabled
Current Rotation Stage: {status["stage"]}
Server Encryption Hashes: {status.get("hasherror", "All hashes match")}

{admin.columns(rows, 2)}
"""
