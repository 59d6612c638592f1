"""The models that a repo names: where each is written, whether it can move, and when it ends."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import yaml

from promptci.core.case import Case
from promptci.core.request import Model
from promptci.providers.lifecycle import Lifecycle, listed, pinned_id, retirement_notice
from promptci.suites.config import CONFIG_PATH
from promptci.support.problems import Place, Problem, UsageError
from promptci.support.tree import Tree

_MODEL_KEYS = ("model", "models", "judge")
_DATA_KEYS = ("vars", "params", "env", "value", "schema", "tools", "messages", "prices", "providers")
"""Below these keys, `model` is the user's own word."""
_PROMPTFOO_KEYS = ("providers", "targets", "provider", "id", "text", "embedding")


class Mention(NamedTuple):
    """A model id in a file. `start` and `end` count characters, and take in any quotes or anchor."""

    model_id: str
    place: Place
    start: int
    end: int


def check_models(cases: Iterable[Case], tree: Tree, require_pinned: bool) -> list[str]:
    """One notice for each model that is near its end. Uses the table alone, so it needs no key and no network.

    With `require_pinned`, raises `UsageError` for each known alias.
    """
    users = models_in_use(cases)
    lifecycles = {model: listed(model) for model in users}
    if require_pinned and (aliases := [model for model in users if lifecycles[model].kind == "alias"]):
        raise UsageError(*_alias_problems(aliases, users, tree))
    return list(retirement_notices(lifecycles).values())


def models_in_use(cases: Iterable[Case]) -> dict[Model, list[str]]:
    """Each model, judges included, with the suites that call it."""
    users: dict[Model, dict[str, None]] = defaultdict(dict)
    for case in cases:
        for model in case.models():
            users[model][case.suite] = None
    return {model: list(users[model]) for model in sorted(users, key=lambda model: model.id)}


def retirement_notices(lifecycles: Mapping[Model, Lifecycle]) -> dict[str, str]:
    """By model id."""
    notices = {model.id: retirement_notice(model, known, date.today()) for model, known in lifecycles.items()}
    return {model_id: notice for model_id, notice in notices.items() if notice}


def files_naming(models: Iterable[Model], users: Mapping[Model, list[str]], tree: Tree) -> list[str]:
    """The files in which these models may be written."""
    suites = sorted({suite for model in models for suite in users[model]})
    return [CONFIG_PATH, *suites] if CONFIG_PATH in tree.paths else suites


def mentions(path: str, text: str) -> list[Mention]:
    lines = text.splitlines()
    found = {}
    keys: tuple[Sequence[str], Sequence[str]] = (_MODEL_KEYS, _DATA_KEYS)
    if path != CONFIG_PATH and re.search(r"^(providers|targets):", text, re.MULTILINE):
        keys = (_PROMPTFOO_KEYS, ("vars", "value", "config"))
    for node in _model_nodes(yaml.compose(text, yaml.CSafeLoader), "", set(), *keys):
        start = node.start_mark
        place = Place(path, start.line + 1, start.column + 1, "".join(lines[start.line : start.line + 1]))
        found[start.index] = Mention(node.value, place, start.index, node.end_mark.index)
    return [found[index] for index in sorted(found)]


def _model_nodes(
    node: yaml.Node | None, key: str, seen: set[tuple[int, str]], wanted: Sequence[str], skipped: Sequence[str]
) -> Iterator[yaml.ScalarNode]:
    if (id(node), key) in seen:
        return
    seen.add((id(node), key))
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if name.value not in skipped:
                yield from _model_nodes(value, name.value, seen, wanted, skipped)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _model_nodes(item, key, seen, wanted, skipped)
    elif isinstance(node, yaml.ScalarNode) and key in wanted:
        yield node


def _alias_problems(aliases: list[Model], users: Mapping[Model, list[str]], tree: Tree) -> Iterator[Problem]:
    places: dict[str, list[Place]] = defaultdict(list)
    for path in files_naming(aliases, users, tree):
        for mention in mentions(path, tree.read(path).decode("utf-8-sig")):
            places[mention.model_id].append(mention.place)
    for model in aliases:
        pinned = pinned_id(model, listed(model))
        hint = f"write `{pinned}`" if pinned else "write the id of a snapshot"
        if pinned and model.id in places:
            hint += ", or run `promptci models --pin`"
        for place in places.get(model.id) or (None,):
            yield Problem(f"`{model.id}` is an alias, so the model behind it can change with no commit", hint, place)
