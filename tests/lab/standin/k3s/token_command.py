"""`k3s token rotate`, a client of the running server."""

import json

from . import admin, options


def main(arguments: list[str]) -> None:
    _, config = admin.parse("token", ["rotate"], options.TOKEN, arguments)
    print("WARNING: Keep a record of the old token. A snapshot is restored with the token that it was taken under.")
    request = json.dumps({"newToken": config["new-token"] or ""}).encode()
    admin.server(config, config["server"], config["token"], 10).send("PUT", "/v1-k3s/token", request)
    print("Token rotated, restart k3s nodes with new token")
