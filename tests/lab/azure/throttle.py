"""Resource Manager's documented token buckets."""

import math
from collections.abc import Iterator

from .store import top_level
from .wire import Rejected, Request

# Size, and refill per second.
READS, WRITES = (250, 25), (200, 10)
MACHINE_READS, MACHINE_WRITES, POLLS = (36, 12 / 60), (12, 4 / 60), (45, 15 / 60)


class Throttle:
    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, request: Request, now: float) -> None:
        for name, (size, refill) in _buckets_of(request):
            level, then = self._buckets.get(name, (size, now))
            level = min(size, level + (now - then) * refill)
            if level < 1:
                seconds = math.ceil((1 - level) / refill)
                raise Rejected(429, "TooManyRequests", f"Too many {name}.", retry_after=seconds)
            self._buckets[name] = level - 1, now


def _buckets_of(request: Request) -> Iterator[tuple[str, tuple[int, float]]]:
    path = request.path.lower()
    verb = {"GET": "reads", "DELETE": "deletes"}.get(request.method, "writes")
    yield verb, WRITES if request.is_write else READS
    if "/virtualmachines/" in path:
        yield f"{verb} of {top_level(path)}", MACHINE_WRITES if request.is_write else MACHINE_READS
    elif "/operation" in path:
        yield f"polls of {path}", POLLS
