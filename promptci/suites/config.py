"""`promptci.yaml`: defaults, the budget, providers and prices."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from pydantic import NonNegativeFloat, NonNegativeInt, ValidationError

from promptci.errors import Invalid, UsageError
from promptci.providers.endpoints import built_in_endpoints
from promptci.providers.prices import Rates
from promptci.request import Endpoint
from promptci.suites.yaml_reader import Document
from promptci.tree import Tree, read_text
from promptci.values import Strict, Text, explain

CONFIG_PATH = "promptci.yaml"


class BudgetEntry(Strict):
    tokens: NonNegativeInt | None = None
    usd: NonNegativeFloat | None = None


class PriceEntry(Strict):
    """Dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def rates(self) -> Rates:
        read, write = (self.input if rate is None else rate for rate in (self.cache_read, self.cache_write))
        return Rates(self.input, self.output, read, write, write)


class ProviderEntry(Strict):
    api: Literal["chat", "responses", "messages"] | None = None


class DriftEntry(Strict):
    baseline: Text | None = None
    """The committed baseline file, from the repo's root."""


class ConfigFile(Strict):
    model: Text | None = None
    judge: Text | None = None
    budget: BudgetEntry | None = None
    providers: dict[str, ProviderEntry] = {}
    prices: dict[str, PriceEntry] = {}
    drift: DriftEntry | None = None


class Config(Struct, frozen=True, kw_only=True):
    endpoints: dict[str, Endpoint]
    model: str | None = None
    judge: str | None = None
    budget_tokens: int | None = None
    budget_usd: float | None = None
    prices: dict[str, Rates] = {}
    drift_baseline: str | None = None


def load_config(tree: Tree, environ: Mapping[str, str]) -> Config:
    endpoints = built_in_endpoints(environ)
    if CONFIG_PATH not in tree.paths:
        return Config(endpoints=endpoints)
    document = Document(CONFIG_PATH, read_text(tree, CONFIG_PATH))
    try:
        file = ConfigFile.model_validate(document.data or {})
    except ValidationError as error:
        raise UsageError(*map(document.problem, explain(error, ConfigFile))) from None
    for name, entry in file.providers.items():
        if name not in endpoints:
            raise UsageError(document.problem(Invalid(f"unknown provider `{name}`"), ("providers", name)))
        endpoints[name] = replace(endpoints[name], api=entry.api or endpoints[name].api)
    return Config(
        endpoints=endpoints,
        model=file.model,
        judge=file.judge,
        budget_tokens=file.budget.tokens if file.budget else None,
        budget_usd=file.budget.usd if file.budget else None,
        prices={model: entry.rates() for model, entry in file.prices.items()},
        drift_baseline=file.drift.baseline if file.drift else None,
    )
