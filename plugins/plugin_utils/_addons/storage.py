"""Which storage class is the default. There is never a second one."""

from __future__ import annotations

from collections.abc import Iterator

from .._problems import did_you_mean
from .._settings.model import Settings
from .catalogue import built_in
from .objects import DEFAULT_CLASS, dig, objects_in

VARIABLE = "k3s_default_storage_class"
LOCAL_PATH = "local-path"
NONE = "none"


def default_class(settings: Settings) -> str | None:
    """k3s marks local-path as the default whenever it has it. Otherwise the first add-on's class is."""
    if asked := settings.addons.get(VARIABLE):
        return None if asked == NONE else str(asked)
    if _has_local_path(settings):
        return LOCAL_PATH
    return next(iter([*_defaults_in_manifests(settings), *_of_addons(settings)]), None)


def storage_faults(settings: Settings) -> Iterator[str]:
    default, theirs = default_class(settings), _defaults_in_manifests(settings)
    known = [*([LOCAL_PATH] if _has_local_path(settings) else []), *_of_addons(settings), *theirs]
    if default and default not in known:
        mend = did_you_mean(default, known) or f" Write one of {', '.join([*known, NONE])}."
        yield f"{VARIABLE} is {default}, and the settings give no such class.{mend}"
    for name, manifest in theirs.items():
        if name != default:
            yield (
                f"The manifest {manifest} makes {name} a default storage class, beside {default or 'none'}: "
                f"set {VARIABLE}: {name}, or take the annotation away."
            )


def _has_local_path(settings: Settings) -> bool:
    return not any("local-storage" in node.config.get("disable", ()) for node in settings.servers)


def _of_addons(settings: Settings) -> list[str]:
    return [name for addon in built_in(settings.addons) for name in addon.storage_classes(settings.addons)]


def _defaults_in_manifests(settings: Settings) -> dict[str, str]:
    return {
        dig(each, "metadata", "name"): name
        for name, text in settings.manifests.items()
        if DEFAULT_CLASS in text
        for each in objects_in(text)
        if each.get("kind") == "StorageClass" and dig(each, "metadata", "annotations", DEFAULT_CLASS) == "true"
    }
