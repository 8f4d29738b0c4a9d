"""The record of requests to the public endpoints, and the faults that tests have ordered for them."""

import re
import threading
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit


@dataclass
class Request:
    service: str
    method: str
    path: str
    """With the query."""
    status: int = 0
    """Zero until it is answered."""
    injected: bool = False

    @property
    def is_write(self) -> bool:
        return self.method not in ("GET", "HEAD") and not self.path.startswith("/v3/auth/tokens")

    def __str__(self) -> str:
        return f"{self.service} {self.method} {self.path} {self.status}{' injected' if self.injected else ''}"


@dataclass
class Fault:
    kind: Literal["refuse", "lose_reply", "garble", "hold", "expire_token", "paginate"]
    value: int = 0
    """The status to answer with, or the size of a page."""
    service: str | None = None
    method: str | None = None
    """An HTTP method, or "write" for any that changes something."""
    path: str = ""
    """A regular expression, searched in the path and query."""
    skip: int = 0
    times: int | None = 1

    def strikes(self, request: Request) -> bool:
        matches = (
            self.service in (None, request.service)
            and (request.is_write if self.method == "write" else self.method in (None, request.method))
            and re.search(self.path, request.path)
        )
        if not matches or self.times == 0:
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.times is not None:
            self.times -= 1
        return True


class Traffic:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._requests: list[Request] = []
        self._faults: list[Fault] = []
        self._holding = False
        self._in_flight = 0
        self.expired_tokens: set[str] = set()

    def admit(self, request: Request) -> Fault | None:
        """Records a request, and returns the first fault that strikes it."""
        with self._changed:
            self._requests.append(request)
            self._in_flight += 1
            if self._holding:
                return Fault("refuse", 503)
            fault = next((fault for fault in self._faults if fault.strikes(request)), None)
            self._holding = fault is not None and fault.kind == "hold"
            return fault

    def finish(self) -> None:
        with self._changed:
            self._in_flight -= 1
            self._changed.notify_all()

    def wait_until_released(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._holding)

    # The rest is called by tests, through the control port.

    def add_fault(self, fields: dict[str, Any]) -> None:
        fault = Fault(**fields)
        re.compile(fault.path)
        with self._changed:
            self._faults.append(fault)

    def wait_until_held(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._holding and not self._in_flight, seconds)

    def requests(self) -> list[Request]:
        with self._changed:
            return list(self._requests)

    def reset(self) -> None:
        with self._changed:
            self._requests.clear()
            self._faults.clear()
            self._holding = False
            self._changed.notify_all()


def with_limit(path: str, size: int) -> str:
    url = urlsplit(path)
    query = [field for field in url.query.split("&") if field and not field.startswith("limit=")]
    return f"{url.path}?{'&'.join([*query, f'limit={size}'])}"
