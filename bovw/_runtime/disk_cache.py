"""Results that are dear to make, in the user's cache folder. It never fails a run."""

import os
import secrets
import zlib
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

lazy import platformdirs

MAX_BYTES = 4 << 30

_TRIM_BYTES, _REMEMBERED = 1 << 28, 128


class DiskCache:
    """Bytes by hexadecimal key. Past `MAX_BYTES`, those that were used longest ago go."""

    def __init__(self, name: str) -> None:
        self._name, self._n_written = name, _TRIM_BYTES
        self._latest = OrderedDict[str, bytes]()  # which serve even if the disk is full

    @property
    def folder(self) -> Path:
        return platformdirs.user_cache_path("bovw") / self._name

    def get(self, key: str) -> bytes | None:
        if (content := self._latest.get(key)) is not None:
            return content
        with suppress(OSError):
            content = (path := self.folder / key).read_bytes()
            os.utime(path)
        is_sound = content and content[:4] == zlib.crc32(content[4:]).to_bytes(4)
        return content[4:] if content and is_sound else None

    def put(self, key: str, content: bytes) -> None:
        self._latest[key] = content
        with suppress(KeyError, OSError):
            while len(self._latest) > _REMEMBERED:
                self._latest.popitem(last=False)
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            draft = self.folder / f"{key}.{secrets.token_hex(4)}"
            draft.write_bytes(zlib.crc32(content).to_bytes(4) + content)
            draft.replace(self.folder / key)
            self._n_written += len(content)
            if self._n_written >= min(_TRIM_BYTES, MAX_BYTES):
                self._n_written = 0
                self._trim()

    def _trim(self) -> None:
        statuses, room = {path: path.stat() for path in self.folder.iterdir()}, MAX_BYTES
        for path, status in sorted(statuses.items(), key=lambda item: -item[1].st_mtime_ns):
            if (room := room - status.st_size) < 0:
                path.unlink(missing_ok=True)
