"""Takes secrets out of text that is shown: those that the settings know, and whatever looks like one."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._settings.options import SECRET_OPTIONS
from .templates import environment_value, yaml_value

PLACEHOLDER = "<secret>"
SHORTEST_SECRET = 4  # a shorter one would give itself away by the holes that it leaves

_OPTIONS = "|".join(sorted(SECRET_OPTIONS))
_SECRET_WORD = r"[\w-]*(?:token|passw|secret|credential|access.?key|api.?key|key\b|datastore.endpoint)"
_SECRET_ARGUMENT = r"[\w.-]*(?:password|secret|token)="
_SHAPES = [
    (re.compile(rf"^(\s*[\"']?(?:{_OPTIONS})[\"']?\s*:).*(?:\n[ \t]+.*)*", re.MULTILINE), rf'\1 "{PLACEHOLDER}"'),
    (
        re.compile(rf"^({_SECRET_WORD}\w*=)(?:\"(?:[^\"\\]|\\.)*\"|.*)", re.MULTILINE | re.IGNORECASE),
        rf'\1"{PLACEHOLDER}"',
    ),
    (re.compile(rf"(--(?:{_OPTIONS})['\"]?(?:=|[\s\\]+))\S+"), rf"\1{PLACEHOLDER}"),
    # A component's argument: in double quotes, or as an item of a list in another installer's config.yaml.
    (re.compile(rf'("{_SECRET_ARGUMENT})(?:[^"\\\n]|\\.)*'), rf"\1{PLACEHOLDER}"),
    (re.compile(rf"^([ \t]*- '?{_SECRET_ARGUMENT}).*", re.MULTILINE), rf"\1{PLACEHOLDER}"),
    (re.compile(r"(://[^\s:/@]*:)\S+@"), rf"\1{PLACEHOLDER}@"),
    (re.compile(r"K10[0-9a-f]{64}::\S+"), PLACEHOLDER),
]


def holds_secret(manifest: str) -> bool:
    return bool(re.search(r"""kind["']?\s*:\s*["']?Secret\b""", manifest))


def holds_registry_login(text: str) -> bool:
    """As registries.yaml has one: `auth` under `configs`."""
    return bool(re.search(r"""\bauth["']?\s*:""", text.partition("configs")[2]))


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {
            form for secret in secrets for form in (secret, yaml_value(secret)[1:-1], environment_value(secret)[1:-1])
        }
        self.secrets = sorted((form for form in forms if len(form) >= SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for shape, replacement in _SHAPES:
            text = shape.sub(replacement, text)
        for secret in self.secrets:
            text = text.replace(secret, PLACEHOLDER)
        return text
