"""`promptci.yaml`: defaults, the budget, providers and prices."""

import posixpath
from collections.abc import Iterable, Mapping

from msgspec import Struct
from pydantic import Field, NonNegativeFloat, NonNegativeInt, ValidationError

from promptci.core.amount import MAX_AMOUNT
from promptci.core.request import Endpoint
from promptci.providers.endpoints import built_in_endpoints, resolve_model
from promptci.providers.prices import Rates
from promptci.suites.providers import PriceEntry, ProviderEntry, make_endpoint
from promptci.suites.turns import Texts
from promptci.support.problems import Invalid, KeyPath, Place, Problem, UsageError
from promptci.support.tree import Tree, read_text
from promptci.support.values import Section, Strict, Text, explain
from promptci.support.yaml_reader import Document

CONFIG_PATH = "promptci.yaml"
_MISNAMED = "promptci.yml"


class BudgetEntry(Strict):
    tokens: NonNegativeInt | None = Field(None, le=MAX_AMOUNT)
    """The most tokens that a run, or all the runs of a pull request, may spend."""
    usd: NonNegativeFloat | None = Field(None, le=MAX_AMOUNT)
    """The same in dollars."""


class DriftEntry(Strict):
    baseline: Text | None = None
    """The committed baseline file, from the repo's root."""


class ConfigFile(Section):
    model: Text | None = None
    """For suites that name none."""
    judge: Text | None = None
    """For suites that name none. The default is the model under test."""
    suites: Texts | None = None
    """promptfoo configs and skills to run beside promptci's own suites: files, folders or globs, from the root."""
    prompts: Texts | None = None
    """The repo's prompt files, in the same way. A change to one that no suite reads is shown with its diff."""
    budget: BudgetEntry | None = None
    providers: dict[str, ProviderEntry] | None = None
    """Servers by name. A suite then writes `name/model`."""
    prices: dict[str, PriceEntry] | None = None
    """By model id, or by provider for all its models."""
    drift: DriftEntry | None = None


class Config(Struct, frozen=True, kw_only=True):
    endpoints: dict[str, Endpoint]
    model: str | None = None
    judge: str | None = None
    suites: tuple[str, ...] | None = None
    prompts: tuple[str, ...] = ()
    budget_tokens: int | None = None
    budget_usd: float | None = None
    prices: dict[str, Rates] = {}
    drift_baseline: str | None = None


def load_config(tree: Tree, environ: Mapping[str, str]) -> Config:
    """Raises `UsageError`."""
    endpoints = built_in_endpoints(environ)
    if CONFIG_PATH not in tree.paths:
        _refuse_unread(tree)
        return Config(endpoints=endpoints)
    document = Document(CONFIG_PATH, read_text(tree, CONFIG_PATH))
    try:
        file = ConfigFile.model_validate(document.data or {})
    except ValidationError as error:
        raise UsageError(*(_problem(document, fault) for fault in explain(error, ConfigFile))) from None

    problems = []
    providers = file.providers or {}
    for name, entry in providers.items():
        try:
            endpoints[name] = make_endpoint(name, entry, endpoints.get(name))
        except Invalid as fault:
            problems.append(_problem(document, fault, ("providers", name)))
    for key, model in () if problems else (("model", file.model), ("judge", file.judge)):
        try:
            if model is not None:
                resolve_model(model, endpoints)
        except Invalid as fault:
            problems.append(document.problem(fault, (key,)))
    if problems:
        raise UsageError(*problems)
    prices = {name: entry.price for name, entry in providers.items() if entry.price} | (file.prices or {})
    return Config(
        endpoints=endpoints,
        model=file.model,
        judge=file.judge,
        suites=_paths(file.suites or ()) if "suites" in file.model_fields_set else None,
        prompts=_paths(file.prompts or ()),
        budget_tokens=file.budget.tokens if file.budget else None,
        budget_usd=file.budget.usd if file.budget else None,
        prices={name: entry.rates() for name, entry in prices.items()},
        drift_baseline=file.drift.baseline if file.drift else None,
    )


def _paths(written: Iterable[str]) -> tuple[str, ...]:
    return tuple(posixpath.normpath(path.strip().removeprefix("/")) for path in written)


def _problem(document: Document, fault: Invalid, at: KeyPath = ()) -> Problem:
    """The line is not shown, because the fault may be a key that was pasted into it."""
    hint = fault.hint
    if fault.message.startswith("unknown") and str(fault.at[-1]).lower().endswith(("key", "_env")):
        hint = "keep the key in the environment, and name its variable in the provider's `key_variable`"
    return Problem(fault.message, hint, Place(CONFIG_PATH, *document.position((*at, *fault.at))))


def _refuse_unread(tree: Tree) -> None:
    """Refuses a configuration file that would not be read, because its budget would be silently ignored."""
    if _MISNAMED in tree.paths:
        raise UsageError(Problem("this file is not read", f"rename it to {CONFIG_PATH}", Place(_MISNAMED)))
    if tree.commit is None and (tree.root / CONFIG_PATH).exists():
        hint = "take it out of .gitignore: it names keys, and never holds one"
        raise UsageError(Problem("git ignores this file, so CI would not see it", hint, Place(CONFIG_PATH)))
