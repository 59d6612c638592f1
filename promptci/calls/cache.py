"""Answers kept in SQLite."""

import sqlite3
from pathlib import Path

import msgspec

from promptci.digest import digest
from promptci.request import Request
from promptci.sample import Sample

_decode = msgspec.json.Decoder(Sample).decode


def cache_key(request: Request, index: int) -> str:
    return digest(request.digest, request.model.endpoint.base_url, index)


class Cache:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, answers are shared within the run and then forgotten."""
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        self._database = sqlite3.connect(folder / "cache.sqlite" if folder else ":memory:", isolation_level=None)
        self._database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
            "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, sample BLOB NOT NULL)"
        )

    def get(self, key: str) -> Sample | None:
        row = self._database.execute("SELECT sample FROM answers WHERE key = ?", (key,)).fetchone()
        return _decode(row[0]) if row else None

    def put(self, key: str, sample: Sample) -> None:
        self._database.execute("REPLACE INTO answers VALUES (?, ?)", (key, msgspec.json.encode(sample)))

    def close(self) -> None:
        self._database.close()
