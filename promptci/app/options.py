"""What a user asked for, whether by flags, action inputs or the Python API."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from promptci.core.amount import MAX_AMOUNT
from promptci.support.problems import Invalid


@dataclass(frozen=True, kw_only=True)
class Options:
    paths: tuple[Path, ...] = ()
    folder: Path = Path()
    """Where relative paths start, and where the repo is looked for."""
    keyword: str | None = None
    model: str | None = None
    scope: Literal["changed", "all"] = "changed"
    budget_tokens: int | None = None
    budget_usd: float | None = None
    max_cost_increase: float | None = None
    concurrency: int | None = None
    timeout: float | None = None
    """None allows `DEFAULT_TIMEOUT`, or more for a call with a large output cap."""
    cache: bool = True
    cache_dir: Path | None = None
    record: Path | None = None
    replay: Path | None = None
    shard: tuple[int, int] | None = None
    """This job's number, from 1, and how many there are."""
    dry_run: bool = False
    require_pinned: bool = False
    update_snapshots: bool = False
    any_failure_blocks: bool = False
    """Whether a failing case blocks though the change did not break it."""
    key_hint: str = "set it in the environment, or in .env"
    """Where the user should put a key that is missing."""
    keyless_advice: str | None = None
    """Set for a run that cannot have keys, such as a fork's. It is not refused, but ends `incomplete` with this."""

    def __post_init__(self) -> None:
        """Refuses what would otherwise hang or switch a limit off, such as `nan`."""
        for name in ("budget_tokens", "budget_usd", "max_cost_increase"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= MAX_AMOUNT:
                raise Invalid(f"{name.replace('_', '-')} cannot be {value}", f"give a number from 0 to {MAX_AMOUNT:,}")
        for name in ("concurrency", "timeout"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise Invalid(f"{name} cannot be {value}", "give a number above 0")
        if self.scope not in ("changed", "all"):
            raise Invalid(f"scope cannot be `{self.scope}`", "choose `changed` or `all`")


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """Which reports to write."""

    junit: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    json: bool = False
    verbose: bool = False


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise Invalid(f"`{text}` is not a shard", "write I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])
