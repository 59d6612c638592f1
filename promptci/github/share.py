"""A shard's share of a pull request's budget. A shard cannot write the comment, so its account is a file."""

from pathlib import Path

import msgspec

from promptci.core.amount import Amount
from promptci.support.formats import replace_file


class ShareLedger:
    """The file always holds at least what the shard has spent. It lasts for one run, so it needs no version."""

    def __init__(self, path: Path, share: Amount) -> None:
        self._path, self._share = path, share

    def left(self) -> Amount:
        return self._share

    def lease(self, wanted: Amount) -> Amount:
        self.settle(wanted)
        return wanted

    def settle(self, spent: Amount) -> None:
        replace_file(self._path, msgspec.json.encode(spent))


def most_spent(path: Path | None, share: Amount) -> Amount:
    """A shard whose account is lost, or was cut short, may have spent its whole share."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Amount) if path else share
    except msgspec.DecodeError:
        return share
