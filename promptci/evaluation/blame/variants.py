"""The edits between two prompts, and the prompts in between.

Prompts are compared as they are sent. So it does not matter which file, include or function an edit was made in,
an edit that does not reach the case is left out, and no variant has half of a template's `if`.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from promptci.core.request import Prompt
from promptci.evaluation.blame.search import Variant
from promptci.providers.translate import build_request
from promptci.support.strings import common_start
from promptci.targets.prompt import PromptTarget

MOST_EDITS = 24
"""Beyond this, neighbouring edits are taken back as one."""
ABSENT: Any = object()
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])(?=\s)|(?<=[。！？])")
_ALIKE = 0.5
_MOST_MATCHED, _MOST_PAIRED = 2000, 2500
"""Lines, and pairs of lines. Matching takes quadratic time, so in a longer stretch they go by their order."""

Slot = tuple[str, Any]
"""A part of a target: its kind, and its name or number."""


class Piece(NamedTuple):
    """A stretch of a text, or the whole of another value, on each side."""

    slot: Slot
    before: Any
    after: Any
    offset: int = 0
    """How many lines down the head's text it is."""


class Variants:
    def __init__(self, base: PromptTarget, head: PromptTarget) -> None:
        self._head = head
        same_roles = [turn.role for turn in base.prompt.messages] == [turn.role for turn in head.prompt.messages]
        old, new = _slots(base, same_roles), _slots(head, same_roles)
        self._pieces = [
            piece for slot in new | old for piece in _pieces(slot, old.get(slot, ABSENT), new.get(slot, ABSENT))
        ]
        self._edits = _edits(self._pieces)

    def __len__(self) -> int:
        return len(self._edits)

    def edit(self, number: int) -> list[Piece]:
        return [self._pieces[at] for at in self._edits[number]]

    def target(self, variant: Variant) -> PromptTarget:
        """Raises `Invalid` if its settings do not go together."""
        back = {at for number in variant for at in self._edits[number]}
        parts: dict[str, dict[Any, Any]] = {kind: {} for kind in ("prompt", "param", "tool", "turn", "text", "target")}
        for at, ((kind, name), before, after, _) in enumerate(self._pieces):
            if (value := before if at in back else after) is not ABSENT:
                parts[kind][name] = parts[kind].get(name, "") + value if kind == "text" else value
        texts = {name: text.removesuffix("\n") for name, text in parts["text"].items()}
        turns = [replace(turn, text=texts[number]) for number, turn in parts["turn"].items()]
        prompt = Prompt(
            messages=(*parts["prompt"].pop("messages"), *turns),
            system=texts.get("system") or None,
            params=parts["param"],
            tools=tuple(parts["tool"].values()),
            **parts["prompt"],
        )
        request = build_request(parts["target"].pop("model"), prompt)
        return replace(self._head, prompt=prompt, request=request, **parts["target"])


def _slots(target: PromptTarget, same_roles: bool) -> dict[Slot, Any]:
    """Where turns came or went, all before the last are one value."""
    prompt, own = asdict(target.prompt), asdict(target)
    turns = prompt["messages"] if same_roles else prompt["messages"][-1:]
    prompt["messages"] = prompt["messages"][: -len(turns)]
    own["model"] = own.pop("request").model
    del own["prompt"]
    texts: dict[Any, str | None] = dict(enumerate(turn.text for turn in turns))
    texts["system"] = prompt.pop("system")
    return {
        **{("text", name): f"{text}\n" if text else "" for name, text in texts.items()},
        **{("turn", number): replace(turn, text="") for number, turn in enumerate(turns)},
        **{("param", name): value for name, value in prompt.pop("params").items()},
        **{("tool", tool.name): tool for tool in prompt.pop("tools")},
        **{("prompt", name): value for name, value in prompt.items()},
        **{("target", name): value for name, value in own.items()},
    }


def _pieces(slot: Slot, before: Any, after: Any) -> Iterator[Piece]:
    """A text is cut into lines, and a reworded line into sentences, since a whole paragraph may be one line."""
    if slot[0] != "text" or before == after:
        yield Piece(slot, before, after)
        return
    offset = 0
    for old, new in aligned(before.splitlines(keepends=True), after.splitlines(keepends=True)):
        sentences = list(aligned(_SENTENCE_END.split(old), _SENTENCE_END.split(new))) if old != new else []
        reworded = any(was == now and was.strip() for was, now in sentences) or _likeness(old, new) >= _ALIKE
        yield from (Piece(slot, *both, offset) for both in (sentences if sentences and reworded else [(old, new)]))
        offset += new.count("\n")


def aligned(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each old line with the new one that it became. One that came or went has "" on the other side."""
    start = common_start(old, new)
    end = common_start(old[start:][::-1], new[start:][::-1])
    was, now = old[start : len(old) - end], new[start : len(new) - end]
    yield from ((same, same) for same in old[:start])
    if max(len(was), len(now)) > _MOST_MATCHED:
        yield from _paired(was, now)
    else:
        for tag, i, end_i, j, end_j in SequenceMatcher(None, was, now).get_opcodes():
            yield from (zip if tag == "equal" else _paired)(was[i:end_i], now[j:end_j])
    yield from ((same, same) for same in old[len(old) - end :])


def _paired(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The two that are most alike go together, and so on either side of them. The rest go by their order."""
    if 1 < len(old) * len(new) <= _MOST_PAIRED:
        best, i, j = max((_likeness(was, now), i, j) for i, was in enumerate(old) for j, now in enumerate(new))
        if best >= _ALIKE:
            yield from (*_paired(old[:i], new[:j]), (old[i], new[j]), *_paired(old[i + 1 :], new[j + 1 :]))
            return
    yield from zip_longest(old, new, fillvalue="")


def _likeness(one: str, other: str) -> float:
    """The share of their words that they have in common."""
    words = [set(re.findall(r"\w+", text.casefold())) for text in (one, other)]
    return 2 * len(words[0] & words[1]) / (len(words[0]) + len(words[1]) or 1)


def _edits(pieces: Sequence[Piece]) -> list[list[int]]:
    """Each edit's pieces, by position. A blank line is part of the edit beside it."""
    edits: list[list[int]] = []

    def is_blank(at: int) -> bool:
        slot, before, after, _ = pieces[at]
        return slot[0] == "text" and before.strip() == after.strip()

    for at, piece in enumerate(pieces):
        if piece.before != piece.after:
            touches = edits and edits[-1][-1] == at - 1 and pieces[at - 1].slot == piece.slot
            if touches and (is_blank(at) or all(map(is_blank, edits[-1]))):
                edits[-1].append(at)
            else:
                edits.append([at])
    if len(edits) <= MOST_EDITS:
        return edits
    neighbours = groupby(enumerate(edits), key=lambda each: each[0] * MOST_EDITS // len(edits))
    return [[at for _, edit in group for at in edit] for _, group in neighbours]
