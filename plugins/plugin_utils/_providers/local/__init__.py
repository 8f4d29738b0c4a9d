"""systemd-nspawn machines on a bridge of the controller itself."""

from .provider import LocalProvider

PROVIDER = LocalProvider
