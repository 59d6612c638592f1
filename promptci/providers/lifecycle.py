"""Which model ids are aliases, and when models retire: a small table, for when the provider cannot be asked."""

import re
from datetime import date
from typing import Literal

from msgspec import Struct

from promptci.core.request import Model

TABLE_DATE = date(2027, 1, 2)
NOTICE_DAYS = 60

Kind = Literal["pinned", "alias", "unknown"]

# For each alias: the date suffix of the snapshot that it points to, and that snapshot's retirement date, if announced.
_DATED = {
    "claude-haiku-4-5": ("20251001", None),
    "claude-opus-4-5": ("20251101", "2027-01-22"),
    "claude-sonnet-4-5": ("20250929", "2026-11-30"),
    "claude-opus-4-1": ("20250805", "2026-08-05"),
    "gpt-5.5": ("2026-04-23", None),
    "gpt-5.4": ("2026-03-05", None),
    "gpt-5.4-mini": ("2026-03-17", None),
    "gpt-5.4-nano": ("2026-03-17", "2027-04-01"),
    "gpt-5.2": ("2025-12-11", None),
    "gpt-5.2-pro": ("2025-12-11", None),
    "gpt-5.1": ("2025-11-13", "2027-04-01"),
    "gpt-5": ("2025-08-07", "2026-12-11"),
    "gpt-5-mini": ("2025-08-07", "2026-12-11"),
    "gpt-5-nano": ("2025-08-07", "2026-12-11"),
    "gpt-4.1": ("2025-04-14", "2027-01-14"),
    "gpt-4.1-mini": ("2025-04-14", "2027-01-14"),
    "gpt-4.1-nano": ("2025-04-14", "2026-10-23"),
    "gpt-4o": ("2024-08-06", "2027-01-14"),
    "gpt-4o-mini": ("2024-07-18", "2027-01-14"),
    "gpt-4-turbo": ("2024-04-09", "2026-10-23"),
    "gpt-4": ("0613", "2026-10-23"),
    "gpt-3.5-turbo": ("0125", "2026-10-23"),
    "o4-mini": ("2025-04-16", "2026-10-23"),
    "o3": ("2025-04-16", "2026-12-11"),
    "o3-mini": ("2025-01-31", "2026-10-23"),
    "o1": ("2024-12-17", "2026-10-23"),
}
_ALIASES = {name: f"{name}-{snapshot}" for name, (snapshot, _) in _DATED.items()} | {"gpt-5.6": "gpt-5.6-sol"}
_RETIREMENTS = {_ALIASES[name]: last_day for name, (_, last_day) in _DATED.items() if last_day} | {
    "claude-sonnet-4-20250514": "2026-06-15",
    "claude-opus-4-20250514": "2026-06-15",
    "gpt-4o-2024-11-20": "2027-01-14",
    "gpt-4o-2024-05-13": "2026-10-23",
}
# These ids are pinned snapshots, although they have no date in them.
_DATELESS = re.compile(
    r"claude-(haiku-5-5|sonnet-(4-6|5|5-5|5-6)|opus-(4-[678]|5|5-5|5-6)|(fable|mythos)-5(-[12])?)"
    r"|gpt-(5\.6-(sol|terra|luna)|6-(astra|sol|luna)|6\.1-(sol|terra)|6\.2-(astra|sol)|6\.3-astra)"
)
_ENDS_IN_DATE = re.compile(r".+-20\d\d-?\d\d-?\d\d")


class Lifecycle(Struct, frozen=True):
    kind: Kind = "unknown"
    resolves_to: str | None = None
    """The pinned name behind an alias, where it is known."""
    retires: date | None = None
    retired: bool = False
    """True only if the provider says so, since a retirement date in the table may have been postponed."""
    source: Literal["table", "provider"] = "table"


def listed(model: Model) -> Lifecycle:
    """Looks a model up in the table. It covers only Anthropic and OpenAI: other hosts set their own names and dates."""
    if model.endpoint.name not in ("anthropic", "openai"):
        return Lifecycle()
    name, pinned = model.name, _ALIASES.get(model.name)
    kind: Kind = "unknown"
    if pinned or (name.endswith("-latest") and name.startswith(("claude-", "gpt-", "chatgpt-"))):
        kind = "alias"
    elif name in _RETIREMENTS or _DATELESS.fullmatch(name) or _ENDS_IN_DATE.fullmatch(name):
        kind = "pinned"
    last_day = _RETIREMENTS.get(pinned or name)
    return Lifecycle(kind, pinned, date.fromisoformat(last_day) if last_day else None)


def pinned_id(model: Model, lifecycle: Lifecycle) -> str | None:
    """What to write in place of an alias, with its `provider/` if it had one."""
    return lifecycle.resolves_to and model.id.removesuffix(model.name) + lifecycle.resolves_to


def retirement_notice(model: Model, lifecycle: Lifecycle, today: date) -> str | None:
    """A warning if the model has retired or will within `NOTICE_DAYS`, and otherwise None."""
    last_day = lifecycle.retires
    if lifecycle.retired:
        news = f"was retired on {last_day}" if last_day else "is retired"
    elif last_day is None or (last_day - today).days > NOTICE_DAYS:
        return None
    elif last_day < today:
        news = f"was due to retire on {last_day}"
    else:
        news = f"retires on {last_day}"
    return f"{model.id} {news}. Try a successor with `promptci drift --candidate MODEL`."
