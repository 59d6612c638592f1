"""The log of what past runs paid: JSON Lines that any number of processes append to."""

import asyncio
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from promptci.calls.state import SPEND_FILE, make_state_folder
from promptci.core.amount import Amount, Real, Whole
from promptci.support.formats import Damaged, read_lines

SPEND_VERSION = 1
_SECONDS_BETWEEN_WRITES = 0.5


class Paid(Struct, frozen=True):
    calls: int = 0
    amount: Amount = Amount()

    def __add__(self, other: "Paid") -> "Paid":
        return Paid(self.calls + other.calls, self.amount + other.amount)


class Entry(Struct):
    version: int
    day: str
    """In UTC."""
    model: str
    calls: Whole
    tokens: Whole
    usd: Real | None


class SpendLog:
    """Written as the run goes, so that a killed run is in it too."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.total = Paid()
        self._folder = folder
        self._notify = notify
        self._unwritten: dict[str, Paid] = {}

    def add(self, model: str, billed: Amount) -> None:
        if not self._unwritten:
            asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_WRITES, self.flush)
        paid = Paid(1, billed)
        self.total += paid
        self._unwritten[model] = self._unwritten[model] + paid if model in self._unwritten else paid

    def flush(self) -> None:
        if not self._unwritten:
            return
        day = datetime.now(UTC).date().isoformat()
        entries = [
            Entry(SPEND_VERSION, day, model, paid.calls, paid.amount.tokens, paid.amount.usd)
            for model, paid in self._unwritten.items()
        ]
        self._unwritten.clear()
        try:
            make_state_folder(self._folder)
            with (self._folder / SPEND_FILE).open("ab") as file:
                file.write(msgspec.json.Encoder().encode_lines(entries))
        except OSError as error:
            self._notify(f"`promptci spend` will not show this run, as its log cannot be written: {error.strerror}.")


def read_spending(folder: Path) -> tuple[dict[tuple[str, str], Paid], int]:
    """What was paid for each (day, model), sorted, and how many lines could not be read."""
    path = folder / SPEND_FILE
    paid: dict[tuple[str, str], Paid] = {}
    lines: Iterable[tuple[int, Entry | Damaged]] = read_lines(path, Entry, SPEND_VERSION) if path.exists() else ()
    unreadable = 0
    for _, entry in lines:
        if isinstance(entry, Damaged):
            unreadable += 1
        else:
            key = (entry.day, entry.model)
            paid[key] = paid.get(key, Paid()) + Paid(entry.calls, Amount(entry.tokens, entry.usd))
    return dict(sorted(paid.items())), unreadable
