"""Takes a consistent copy of the datastore while k3s runs."""

from __future__ import annotations

import os
import re
import shutil
import time
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

from .system import Failure, attempt, replacing

SECONDS = 600


def take_snapshot(binary: str, data_dir: Path, api_url: str, name: str, folder: Path | None = None) -> Path:
    database = data_dir / "server/db"
    folder = folder or database / "snapshots"
    if not (database / "etcd/member/wal").exists():
        return _copy_sqlite(database / "state.db", folder / f"{name}-{int(time.time())}.db")
    # Spelled as in config.yaml, whose keys k3s adds as flags: it refuses two spellings of one flag.
    options = [f"--name={name}", f"--etcd-snapshot-dir={folder}"]
    options += [f"--data-dir={data_dir}", f"--etcd-server={api_url}"]
    result = attempt(binary, "etcd-snapshot", "save", *options, seconds=SECONDS)
    saved = re.search(r"Snapshot (\S+) saved", result.stderr + result.stdout)
    if result.returncode or not saved:
        raise Failure(f"The snapshot failed: {result.stderr.strip()[-1000:]}")
    return folder / saved[1]


def hand_over(snapshot: Path, name: str, target: Path) -> None:
    """Give a copy to the owner of the target's folder, who is the login user. Earlier snapshots of this name go."""
    copy_unpacked(snapshot, target)
    os.chown(target, target.parent.stat().st_uid, -1)
    for earlier in snapshot.parent.glob(f"{name}-*"):
        if earlier.stat().st_mtime < snapshot.stat().st_mtime:
            earlier.unlink()


def copy_unpacked(snapshot: Path, target: Path) -> None:
    """Some k3s releases cannot restore their own compressed snapshots."""
    with replacing(target, 0o600) as draft:
        if snapshot.suffix != ".zip":
            shutil.copyfile(snapshot, draft)
            return
        try:
            with zipfile.ZipFile(snapshot) as packed, packed.open(packed.namelist()[0]) as data, draft.open("wb") as to:
                shutil.copyfileobj(data, to)
        except (zipfile.BadZipFile, zlib.error, IndexError) as error:
            raise Failure(f"{snapshot} is damaged: {error}") from None


def _copy_sqlite(source: Path, target: Path) -> Path:
    try:
        import sqlite3  # some minimal Pythons lack it, and only SQLite clusters need it
    except ImportError:
        raise Failure("This host's Python has no sqlite3 module, which a snapshot of SQLite needs.") from None
    try:
        live = sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)
        with closing(live), replacing(target, 0o600) as draft, closing(sqlite3.connect(draft)) as copy:
            live.backup(copy)
    except sqlite3.Error as error:
        raise Failure(f"{source} cannot be copied: {error}") from None
    return target
