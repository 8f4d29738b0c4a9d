"""Takes a consistent copy of the datastore while k3s runs."""

from __future__ import annotations

import re
import time
from contextlib import closing
from pathlib import Path

from .system import Failure, attempt, replacing

SECONDS = 600


def take_snapshot(binary: str, data_dir: Path, api_url: str, name: str) -> Path:
    database = data_dir / "server/db"
    folder = database / "snapshots"
    if not (database / "etcd/member/wal").exists():
        return _copy_sqlite(database / "state.db", folder / f"{name}-{int(time.time())}.db")
    options = (f"--name={name}", f"--data-dir={data_dir}", f"--dir={folder}", f"--etcd-server={api_url}")
    result = attempt(binary, "etcd-snapshot", "save", *options, seconds=SECONDS)
    saved = re.search(r"Snapshot (\S+) saved", result.stderr + result.stdout)
    if result.returncode or not saved:
        raise Failure(f"The snapshot failed: {result.stderr.strip()[-1000:]}")
    return folder / saved[1]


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
