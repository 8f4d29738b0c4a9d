"""What the commands for administrators share: subcommands, tables, and a client of the running server."""

from collections.abc import Collection, Sequence

from . import config as configuration
from . import files, https, log, tokens
from .config import Config, Table
from .log import Fatal


def parse(command: str, verbs: Collection[str], table: Table, arguments: list[str]) -> tuple[str, Config]:
    verb = arguments[0] if arguments else ""
    if verb not in verbs:
        raise log.not_implemented(f"`k3s {command} {verb}`")
    return verb, configuration.load(command, table, arguments[1:])


def server(config: Config, url: str, token_text: str | None, timeout: float) -> https.Client:
    path = config.data_dir / "server/token"
    text = token_text or files.read(path)
    if not text:
        raise Fatal(f"open {path}: no such file or directory")
    token = tokens.parse(text)
    tls = https.context(https.trusted_ca(url, token))
    return https.Client(url, tls, https.basic_auth("server", token.password), timeout)


def columns(rows: Sequence[Sequence[str]], gap: int = 1) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join((" " * gap).join(map(str.ljust, row, widths)).rstrip() for row in rows)
