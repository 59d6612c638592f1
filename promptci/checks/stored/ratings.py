"""The ratings of one suite: JSON Lines beside it, only ever added to."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from promptci.checks.stored.paths import is_absent, suite_stem
from promptci.core.case import Target
from promptci.core.request import Model
from promptci.support.digest import digest
from promptci.support.formats import Damaged, decode_versioned
from promptci.support.problems import Invalid
from promptci.support.tree import Tree, beside, read_text
from promptci.targets.prompt import PromptTarget

RATINGS_VERSION = 1


class Rating(Struct, frozen=True, kw_only=True):
    version: int = RATINGS_VERSION
    test: str
    model: str
    prompt: str
    """The `prompt_version` that gave the answer."""
    sample: int = 0
    rating: Annotated[int, Meta(ge=1, le=5)]
    rater: str = ""
    date: str = ""
    answer: str = ""


class Ratings:
    """Grouped by prompt version. Each rater counts once for an answer, even if a git merge repeats the line."""

    def __init__(self, ratings: Iterable[Rating] = ()) -> None:
        self._by_prompt: dict[str, dict[tuple[int, str, str], Rating]] = defaultdict(dict)
        for rating in ratings:
            self.add(rating)

    def add(self, rating: Rating) -> None:
        self._by_prompt[rating.prompt][rating.sample, rating.answer, rating.rater] = rating

    def of(self, prompt: str) -> list[Rating]:
        return list(self._by_prompt.get(prompt, {}).values())

    def all(self) -> list[Rating]:
        return [rating for ratings in self._by_prompt.values() for rating in ratings.values()]

    def prompts(self, test: str, model: str) -> list[str]:
        """Each version that a case has ratings of, oldest first."""
        return [
            prompt
            for prompt, ratings in self._by_prompt.items()
            if any((rating.test, rating.model) == (test, model) for rating in ratings.values())
        ]


def average(ratings: list[Rating]) -> float:
    return sum(rating.rating for rating in ratings) / len(ratings)


def prompt_version(model: Model | None, target: Target) -> str:
    """A digest of what the author wrote. The request's format is left out, so ratings survive an upgrade."""
    if model is None or not isinstance(target, PromptTarget) or target.open_ended:
        return target.digest[:12]
    prompt = target.prompt
    turns = [
        (
            message.role,
            message.text,
            [image.base64 for image in message.images],
            [(call.name, call.arguments) for call in message.tool_calls],
        )
        for message in prompt.messages
    ]
    tools = [(tool.name, tool.description, tool.parameters) for tool in prompt.tools]
    return digest(model.id, prompt.system, turns, prompt.params, tools, prompt.output_schema)[:12]


def ratings_path(suite: str) -> str:
    return beside(suite, f"{suite_stem(suite)}.ratings.jsonl")


def read_ratings(tree: Tree, path: str) -> Ratings:
    lines = [] if is_absent(tree, path) else read_text(tree, path).split("\n")
    return Ratings(_decode(line, f"{path}:{number}") for number, line in enumerate(lines, 1) if line.strip())


def _decode(line: str, place: str) -> Rating:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        raise Invalid(f"{place} has a merge conflict", "keep the lines of both sides, and delete the markers")
    try:
        return decode_versioned(line.encode(), Rating, RATINGS_VERSION, place, strict=False)
    except Damaged as damage:
        hint = "each line is one JSON object: correct or delete it"
        raise Invalid(f"{place} is not a rating: {damage}", hint) from None


def append_ratings(file: Path, ratings: Iterable[Rating]) -> None:
    with file.open("a+b") as stream:
        # An editor may have dropped the last line break.
        stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
        start = b"" if stream.read() in (b"", b"\n") else b"\n"
        stream.write(start + msgspec.json.Encoder().encode_lines(ratings))
