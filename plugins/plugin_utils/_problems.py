"""Errors and warnings for the user, gathered so that one run reports all of them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

HOSTS_NAMED = 4


class Refused(Exception):
    """The run cannot go on. The text is complete, holds no secret, and is shown without a traceback."""


class Problems:
    """Messages by subject. One message that holds for many hosts is shown once."""

    def __init__(self) -> None:
        self._errors: dict[str, list[str]] = {}
        self._warnings: dict[str, list[str]] = {}

    def error(self, message: str, host: str | None = None) -> None:
        self._errors.setdefault(message, []).extend([host] if host else [])

    def warn(self, message: str, host: str | None = None) -> None:
        self._warnings.setdefault(message, []).extend([host] if host else [])

    @property
    def errors(self) -> list[str]:
        return _lines(self._errors)

    @property
    def warnings(self) -> list[str]:
        return _lines(self._warnings)

    @contextmanager
    def catching(self, host: str | None = None) -> Iterator[None]:
        """Record a refusal and carry on, so that later checks get their say."""
        try:
            yield
        except Refused as refusal:
            self.error(str(refusal), host)

    def refuse_if_any(self, heading: str) -> None:
        if self._errors:
            raise Refused(bulleted(heading, self.errors))


def bulleted(heading: str, lines: Iterable[str]) -> str:
    return "\n".join([f"{heading}:", *(f"  - {line}" for line in lines)])


def some(names: Iterable[str]) -> str:
    """Names for a message, cut short when there are many."""
    unique = list(dict.fromkeys(names))
    if len(unique) <= HOSTS_NAMED + 1:
        return ", ".join(unique)
    return f"{', '.join(unique[:HOSTS_NAMED])} and {len(unique) - HOSTS_NAMED} more"


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    """A sentence to append to a message, or nothing when no known word is near."""
    matches = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=cutoff)
    return f" Did you mean {matches[0]}?" if matches else ""


def _lines(messages: dict[str, list[str]]) -> list[str]:
    return [f"{message} (on {some(hosts)})" if hosts else message for message, hosts in messages.items()]
