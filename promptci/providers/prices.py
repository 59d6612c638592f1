"""Prices from genai-prices, or from `promptci.yaml`, looked up once for each model."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from promptci.ledger import Amount
from promptci.request import Model, Request
from promptci.sample import Sample, Usage

_US_ONLY_UPLIFT = 1.1


class Rates(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float

    def cost(self, usage: Usage) -> float:
        fresh = max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)
        return (
            fresh * self.input
            + usage.output_tokens * self.output
            + usage.cache_read_tokens * self.cache_read
            + (usage.cache_write_tokens - usage.cache_write_1h_tokens) * self.cache_write
            + usage.cache_write_1h_tokens * self.cache_write_1h
        ) / 1e6


Tiers = list[tuple[int, Rates]]
"""Rates for prompts longer than each size, longest first. A tier reprices the whole request."""


class Prices:
    def __init__(self, overrides: Mapping[str, Rates]) -> None:
        """`overrides` is keyed by a model's id, or by a provider's name for all its models."""
        self._overrides = overrides
        self._tiers: dict[tuple[Model, object, object], Tiers] = {}

    def rates(self, model: Model, input_tokens: int = 0, billing: Mapping[str, Any] | None = None) -> Rates | None:
        billing = billing or {}
        key = (model, billing.get("service_tier"), billing.get("speed"))
        if (tiers := self._tiers.get(key)) is None:
            own = self._overrides.get(model.id) or self._overrides.get(model.endpoint.name)
            tiers = self._tiers[key] = [(-1, own)] if own else _listed_tiers(model, billing)
        for start, rates in tiers:
            if input_tokens > start:
                return rates
        return None

    def cost(self, model: Model, sample: Sample) -> float | None:
        usage = sample.usage
        if usage is None or (rates := self.rates(model, usage.input_tokens, sample.billing)) is None:
            return None
        return rates.cost(usage) * (_US_ONLY_UPLIFT if sample.billing.get("inference_geo") == "us" else 1)

    def ceiling(
        self, model: Model, input_tokens: int, output_tokens: int, body: Mapping[str, Any] | None = None
    ) -> Amount:
        """The cost of that many tokens at the dearest rates that could apply."""
        tokens = input_tokens + output_tokens
        if (rates := self.rates(model, input_tokens, body)) is None:
            return Amount(tokens, None)
        dearest_input = max(rates.input, rates.cache_write, rates.cache_write_1h)
        return Amount(tokens, (input_tokens * dearest_input + output_tokens * rates.output) * _US_ONLY_UPLIFT / 1e6)

    def worst_case(self, request: Request) -> Amount:
        return self.ceiling(request.model, request.max_input_tokens, request.max_output_tokens, request.body)


def _listed_tiers(model: Model, billing: Mapping[str, Any]) -> Tiers:
    if model.endpoint.price_list is None:
        return []
    import genai_prices
    from genai_prices.types import TieredPrices

    context = {name: billing[name] for name in ("service_tier", "speed") if name in billing}
    try:
        listed = genai_prices.calc_price(
            genai_prices.Usage(), model.name, provider_id=model.endpoint.price_list, price_context=context
        ).model_price
    except LookupError:
        return []
    if listed.input_mtok is None:
        return []
    cache_write = listed.cache_write_mtok or listed.input_mtok
    columns = [
        listed.input_mtok,
        listed.output_mtok,
        listed.cache_read_mtok or listed.input_mtok,
        cache_write,
        listed.cache_write_1h_mtok or cache_write,
    ]

    def rate(column: Any, start: int) -> float:
        if not isinstance(column, TieredPrices):
            return float(column or 0)
        return float(next((tier.price for tier in reversed(column.tiers) if tier.start <= start), column.base))

    starts = {-1} | {tier.start for column in columns if isinstance(column, TieredPrices) for tier in column.tiers}
    return [(start, Rates(*(rate(column, start) for column in columns))) for start in sorted(starts, reverse=True)]
