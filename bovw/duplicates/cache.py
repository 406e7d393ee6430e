"""What earlier runs found out, so that only new and changed files are read."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import bovw
from bovw._core.errors import ResourceError

CACHE_NAME = ".bovw-duplicates.cache"

_COMMIT_EVERY = 200


class Cache:
    """Bytes by key, for any thread. Another version of bovw shares no key with this one."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._lock = database, threading.Lock()
        database.execute("CREATE TABLE IF NOT EXISTS found (key TEXT PRIMARY KEY, value BLOB)")
        database.execute("CREATE TEMP TABLE used (key TEXT PRIMARY KEY) WITHOUT ROWID")
        self._n_unsaved = 0

    def get(self, *key: object) -> bytes | None:
        with self._lock:
            found = self._database.execute("SELECT value FROM found WHERE key = ?", self._used(key))
            return (found.fetchone() or [None])[0]

    def put(self, *key: object, value: bytes) -> None:
        with self._lock:
            self._database.execute("REPLACE INTO found VALUES (?, ?)", (*self._used(key), value))
            self._n_unsaved += 1
            if not self._n_unsaved % _COMMIT_EVERY:
                self._database.commit()

    def forget_unused(self) -> None:
        self._database.execute("DELETE FROM found WHERE key NOT IN used")

    def _used(self, key: tuple[object, ...]) -> tuple[str]:
        text = (ascii((bovw.__version__, *key)),)
        self._database.execute("INSERT OR IGNORE INTO used VALUES (?)", text)
        return text


@contextmanager
def opened_cache(folder: Path | None) -> Iterator[Cache]:
    """The cache in a folder, whose lock the caller holds; or a temporary one."""
    path = folder / CACHE_NAME if folder else ""
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as database:
            try:
                yield Cache(database)
            finally:
                database.commit()
    except sqlite3.Error as error:
        place = path or "a temporary file"
        raise ResourceError(
            f"cannot use {place}: {error}; free some space, or delete it"
        ) from error
