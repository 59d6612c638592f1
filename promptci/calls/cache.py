"""Answers kept in SQLite, up to a size, in a file that several processes can share."""

import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from promptci.calls.state import CACHE_FILE, make_state_folder
from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.support.digest import digest
from promptci.support.problems import Invalid, Problem

CACHE_VERSION = 1
SIZE_VARIABLE = "PROMPTCI_CACHE_MB"
DEFAULT_SIZE_MB = 256

_KEPT_SHARE = 0.75
"""The share of the size limit that is left after old answers are dropped, so that not every run has to drop some."""
_BUSY_SECONDS = 20
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_HINT = "free some disk space or make the folder writable, or use `--cache-dir` or `--no-cache`"
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used REAL NOT NULL, value BLOB NOT NULL);
    PRAGMA user_version = {CACHE_VERSION};
    COMMIT;
"""
_EVICT = """
    DELETE FROM entries WHERE rowid IN (
        SELECT id FROM (
            SELECT rowid AS id, sum(length(value) + 100) OVER (ORDER BY used DESC, rowid DESC) AS bytes FROM entries
        ) WHERE bytes > ?
    )
"""


class _Origin(msgspec.Struct):
    run: str = ""


_decode = msgspec.json.Decoder(Sample).decode
_decode_origin = msgspec.json.Decoder(_Origin).decode


def cache_key(request: Request, index: int) -> str:
    return digest(request.digest, request.model.endpoint.base_url, index)


def size_limit(environ: Mapping[str, str]) -> int:
    """In bytes."""
    with suppress(ValueError, OverflowError):
        if (size := int(float(environ.get(SIZE_VARIABLE) or DEFAULT_SIZE_MB) * 1e6)) > 0:
            return size
    raise Invalid(f"{SIZE_VARIABLE} must be a number of megabytes above 0", f"the default is {DEFAULT_SIZE_MB}")


class Cache:
    """With no folder, answers are shared within the run and then forgotten. Reading alone creates no file."""

    def __init__(self, folder: Path | None, limit: int, notify: Callable[[str], None]) -> None:
        self.problem: Problem | None = None
        """Why the file cannot be used. Once this is set, new answers are kept in memory only."""
        self._path = folder / CACHE_FILE if folder else None
        self._limit = limit
        self._run_id = os.urandom(6).hex()
        self._notify = notify
        self._database: sqlite3.Connection | None = None
        self._memory: dict[str, bytes] = {}
        self._rows_read: set[int] = set()
        if self._path and self._path.exists():
            self.open()

    def open(self) -> None:
        """Raises `Invalid` unless answers can be stored."""
        if self._path and not self._database:
            self._with_recovery(self._connect)
            for key, value in list(self._memory.items()) if self._database else ():
                del self._memory[key]
                self.write(key, value)
        if self.problem:
            raise Invalid(self.problem.message, self.problem.hint)

    def get(self, key: str) -> Sample | None:
        try:
            return _decode(value) if (value := self.read(key)) else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            self._notify("Some cached answers were corrupt, and were asked for again.")
            return None

    def put(self, key: str, sample: Sample) -> None:
        """The entry is the sample, with one more field that names this run."""
        self.write(key, b'%b,"run":"%b"}' % (msgspec.json.encode(sample)[:-1], self._run_id.encode()))

    def earlier_run(self, key: str) -> str | None:
        """The id of the run that stored this answer, if that was not this one. Empty if the entry does not say."""
        try:
            run = _decode_origin(value).run if (value := self.read(key)) else self._run_id
        except (msgspec.DecodeError, UnicodeDecodeError):
            return ""
        return None if run == self._run_id else run

    def read(self, key: str) -> bytes | None:
        if key in self._memory or not self._database:
            return self._memory.get(key)
        if row := self._with_recovery(self._run, "SELECT rowid, CAST(value AS BLOB) FROM entries WHERE key = ?", key):
            self._rows_read.add(row[0])
            return bytes(row[1])
        return None

    def write(self, key: str, value: bytes) -> None:
        """Each entry is committed at once, so that a killed run loses no answer."""
        if self._database and not self.problem:
            self._with_recovery(self._run, "REPLACE INTO entries VALUES (?, ?, ?)", key, time.time(), value)
        if self.problem or not self._database:
            self._memory[key] = value

    def close(self) -> None:
        if database := self._database:
            self._database = None
            with suppress(sqlite3.Error):  # The answers are already stored, and the next run can trim the file.
                self._trim(database)
            database.close()

    def _run(self, statement: str, *arguments: object) -> Any:
        assert self._database is not None
        return self._database.execute(statement, arguments).fetchone()

    def _with_recovery(self, action: Callable[..., Any], *arguments: object) -> Any:
        """A corrupt file is replaced and the action is tried again. Any other fault sets `problem`."""
        try:
            try:
                return action(*arguments)
            except sqlite3.DatabaseError as error:
                if _code(error) not in _DAMAGED:
                    raise
                self._set_aside()
                self._connect()
                return action(*arguments)
        except (sqlite3.Error, OSError) as error:
            self.problem = Problem(f"the cache {self._path} cannot be written: {error}", _HINT)
            return None

    def _connect(self) -> None:
        assert self._path is not None
        if self._database:
            return
        make_state_folder(self._path.parent)
        self._database = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        if (version := self._run("PRAGMA user_version")[0]) > CACHE_VERSION:
            self._disconnect()
            hint = "upgrade promptci, or use `--cache-dir` or `--no-cache`"
            raise Invalid(f"the cache {self._path} has format {version}, from a newer promptci", hint)
        self._enable_wal()
        self._run("PRAGMA synchronous = NORMAL")
        # Keys are random, so each answer changes another page. A larger page cache and rarer checkpoints save writes.
        self._run("PRAGMA cache_size = -32000")
        self._run("PRAGMA wal_autocheckpoint = 8000")
        # Run every time, since it also proves that the file can be written before anything is paid for.
        self._database.executescript(_SCHEMA)

    def _enable_wal(self) -> None:
        """SQLite does not wait by itself when two processes switch a new file to WAL mode together."""
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._run("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None
        self._rows_read.clear()

    def _set_aside(self) -> None:
        assert self._path is not None
        self._disconnect()
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").replace(f"{self._path}.corrupt{suffix}")
        self._notify(f"The cache was corrupt. It was set aside as {CACHE_FILE}.corrupt, and a new one was started.")

    def _trim(self, database: sqlite3.Connection) -> None:
        """Mark what this run read as used, then drop the least recently used answers if the file is too large."""
        now = time.time()
        database.execute("PRAGMA busy_timeout = 1000")
        database.execute("BEGIN IMMEDIATE")
        with database:
            database.executemany("UPDATE entries SET used = ? WHERE rowid = ?", ((now, row) for row in self._rows_read))
        pages, page_size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))
        if pages * page_size > self._limit:
            # Pages are never quite full, so the file is larger than what it holds.
            (held,) = database.execute("SELECT total(length(value) + 100) FROM entries").fetchone()
            database.execute(_EVICT, (held * _KEPT_SHARE * self._limit / (pages * page_size),))
            database.execute("VACUUM")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
