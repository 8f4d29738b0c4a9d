"""The Linux box that the machines run on: its folders, its programs and what it must offer."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..._problems import Refused

DEFAULT_STATE_FOLDER = Path("/var/lib/slipway")
# Program -> the Debian package that has it.
PROGRAMS = {
    "systemd-nspawn": "systemd-container",
    "ip": "iproute2",
    "nft": "nftables",
    "ssh": "openssh-client",
    "unshare": "util-linux",
}


def state_folder() -> Path:
    return Path(os.environ.get("SLIPWAY_STATE_DIR") or DEFAULT_STATE_FOLDER).absolute()


def cache_folder() -> Path:
    return Path(os.environ.get("SLIPWAY_CACHE_DIR") or "/var/cache/slipway").absolute()


def environment() -> dict[str, str]:
    """Messages in English, and the sbin folders, which `su` and cron leave out of PATH."""
    return {**os.environ, "PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin", "LC_ALL": "C.UTF-8"}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def has(program: str) -> bool:
    return shutil.which(program, path=environment()["PATH"]) is not None


def run(*command: str | Path, stdin: str = "", timeout: float = 60) -> str:
    """Return a program's output, or raise with the end of what it said."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            timeout=timeout,
            env=environment(),
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"`{shlex.join(words)}` did not end within {timeout:.0f} s") from None
    except OSError as error:
        raise Refused(f"cannot run {words[0]}: {error.strerror}") from None
    if done.returncode:
        raise Refused(f"`{shlex.join(words)}` failed: {tail(done.stderr or done.stdout)}")
    return done.stdout


def attempt(*command: str | Path) -> str | None:
    """As run, for a program whose failure is an answer."""
    try:
        return run(*command)
    except Refused:
        return None


def read(path: Path) -> str:
    """A file's text, or nothing if it has gone, as files under /proc and /sys do at any moment."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def tail(text: str, lines: int = 15) -> str:
    return "\n".join(text.strip().splitlines()[-lines:])


# pylint: disable-next=dangerous-default-value
def unmet_needs(programs: dict[str, str] = PROGRAMS) -> list[str]:
    """Say what keeps this host from running machines, and the mend."""
    if sys.platform != "linux":
        return [f"Local machines need Linux, and this is {sys.platform}: use a Linux virtual machine, or a cloud."]
    needs = []
    if os.geteuid() != 0:
        needs.append("Local machines need root, to make a bridge, mounts and cgroups: run the same command with sudo.")
    if missing := sorted({package for program, package in programs.items() if not has(program)}):
        needs.append(f"Local machines need programs that are not installed: apt-get install {' '.join(missing)}")
    return needs


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for other runs that work in this folder. The kernel lets go if we are killed."""
    make_folders(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Replace a file in one step, with modes that do not depend on the caller's umask."""
    make_folders(path.parent)
    draft = path.with_name(f".{path.name}.draft")
    draft.touch()
    draft.chmod(mode)
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def link(path: Path, target: str | Path) -> None:
    make_folders(path.parent)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def make_folders(path: Path, mode: int = 0o755) -> None:
    if not path.is_dir():
        make_folders(path.parent)
        path.mkdir(exist_ok=True)
        path.chmod(mode)


def remove_trees(paths: Iterable[Path]) -> None:
    """Delete folders, but never what is mounted inside them."""
    if names := list(paths):
        run("rm", "-rf", "--one-file-system", "--", *names, timeout=600)
