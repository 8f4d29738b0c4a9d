"""Log lines in k3s's format, and the error that ends the program."""

import json
import sys
import time


class Fatal(Exception):
    """Ends the program with status 1."""


def write(level: str, message: object) -> None:
    sys.stderr.write(f'time="{timestamp()}" level={level} msg={json.dumps(str(message), ensure_ascii=False)}\n')
    sys.stderr.flush()


def info(message: object) -> None:
    write("info", message)


def warning(message: object) -> None:
    write("warning", message)


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def not_implemented(what: str) -> Fatal:
    return Fatal(f"the k3s stand-in does not implement {what}")
