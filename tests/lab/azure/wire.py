"""Requests, replies and errors as Resource Manager shapes them."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    body: Any = None
    status: int | None = None  # of the reply, for the log

    @property
    def is_write(self) -> bool:
        return self.method != "GET"


@dataclass
class Response:
    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


class Rejected(Exception):
    def __init__(self, status: int, code: str, message: str, detail: str = "", retry_after: int | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.error = {
            "code": code,
            "message": message,
            "details": [{"code": detail, "message": message}][: bool(detail)],
        }
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self.response = Response(status, {"error": self.error}, headers)


def require(condition: object, code: str, message: str, status: int = 400) -> None:
    if not condition:
        raise Rejected(status, code, message)


def at(value: Any, path: str, default: Any = None) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return default if value is None else value


def fill(target: dict[str, Any], **defaults: Any) -> None:
    for key, value in defaults.items():
        target.setdefault(key, value)
