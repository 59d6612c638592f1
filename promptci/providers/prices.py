"""Prices from genai-prices, or from `promptci.yaml`, looked up once for each model."""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import Any, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from promptci.core.amount import Amount
from promptci.core.request import Model, Request
from promptci.core.sample import Sample, Usage
from promptci.support.digest import digest

_US_ONLY_UPLIFT = 1.1
_STANDARD = (None, "default", "standard", "standard_only")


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
"""Each tier's threshold in input tokens, and its rates, highest first. Past a threshold, all tokens cost its rates."""


class PriceCache(Protocol):
    """Keeps looked-up prices between runs, since importing genai-prices takes longer than a fully cached run."""

    def read(self, key: str) -> bytes | None: ...

    def write(self, key: str, value: bytes) -> None: ...


class Prices:
    def __init__(self, overrides: Mapping[str, Rates], fallbacks: Mapping[str, Rates] | None = None) -> None:
        """Overrides win over genai-prices, which wins over fallbacks. A key is a model's id or a provider's name."""
        self.memo: PriceCache | None = None
        self.counted: dict[str, int] = {}
        """Tighter bounds on the input of the requests that a provider has counted, by digest."""
        self._overrides, self._fallbacks = overrides, fallbacks or {}
        self._tiers: dict[tuple[Model, str, str], Tiers] = {}

    def rates(self, model: Model, input_tokens: int = 0, billing: Mapping[str, Any] | None = None) -> Rates | None:
        """`billing` gives the `service_tier` and `speed`. It is a request's body, or a sample's `billing`."""
        key = (model, _variant(billing, "service_tier"), _variant(billing, "speed")) if billing else (model, "", "")
        if (tiers := self._tiers.get(key)) is None:
            tiers = self._tiers[key] = self._look_up(*key)
        for start, rates in tiers:
            if input_tokens > start:
                return rates
        return None

    def cost(self, model: Model, sample: Sample) -> float | None:
        """What the provider bills for the sample."""
        return self._cost(model, sample, sample.usage)

    def uncached_cost(self, model: Model, sample: Sample) -> float | None:
        """The cost to compare: which prompts the provider happened to have cached says nothing about a change."""
        return self._cost(model, sample, sample.usage and sample.usage.uncached())

    def _cost(self, model: Model, sample: Sample, usage: Usage | None) -> float | None:
        if usage is None or (rates := self.rates(model, usage.input_tokens, sample.billing)) is None:
            return None
        return rates.cost(usage) * (_US_ONLY_UPLIFT if sample.billing.get("inference_geo") == "us" else 1)

    def ceiling(
        self, model: Model, input_tokens: int, output_tokens: int, body: Mapping[str, Any] | None = None
    ) -> Amount:
        """The cost of that many tokens at the highest rates that could apply."""
        tokens = input_tokens + output_tokens
        if (rates := self.rates(model, input_tokens, body)) is None:
            return Amount(tokens, None)
        highest_input = max(rates.input, rates.cache_read, rates.cache_write, rates.cache_write_1h)
        return Amount(tokens, (input_tokens * highest_input + output_tokens * rates.output) * _US_ONLY_UPLIFT / 1e6)

    def tightened(self, request: Request) -> Request:
        """The request with the provider's count as its input bound, if there is one."""
        counted = self.counted.get(request.digest)
        return request if counted is None else replace(request, max_input_tokens=counted)

    def worst_case(self, request: Request) -> Amount:
        model, billing = request.model, request.body
        tier = billing.get("service_tier")
        if model.endpoint.price_list == "openai" and tier in (None, "auto"):
            billing = {"service_tier": "priority"}  # The account's default applies, and may be the dearest.
        elif tier == "flex":
            billing = {}  # The flex discount is not guaranteed, so assume the standard price.
        return self.ceiling(model, request.max_input_tokens, request.max_output_tokens, billing)

    def _look_up(self, model: Model, service_tier: str, speed: str) -> Tiers:
        return (
            _configured(self._overrides, model)
            or self._listed(model, service_tier, speed)
            or _configured(self._fallbacks, model)
        )

    def _listed(self, model: Model, service_tier: str, speed: str) -> Tiers:
        if (price_list := model.endpoint.price_list) is None:
            return []
        context = {name: value for name, value in (("service_tier", service_tier), ("speed", speed)) if value}
        key = digest("prices", _price_list_version(), price_list, model.listed_name, context)
        if self.memo and (kept := self.memo.read(key)):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(kept, type=Tiers)
        tiers = _listed_tiers(price_list, model.listed_name, context)
        if self.memo:
            self.memo.write(key, msgspec.json.encode(tiers))
        return tiers


def _configured(prices: Mapping[str, Rates], model: Model) -> Tiers:
    rates = prices.get(model.id) or prices.get(model.endpoint.name)
    return [(-1, rates)] if rates else []


def _variant(billing: Mapping[str, Any], name: str) -> str:
    return "" if (value := billing.get(name)) in _STANDARD else str(value)


def _price_list_version() -> tuple[object, ...]:
    """Changes each day, since prices have start dates, and when genai-prices is reinstalled. Avoids importing it."""
    spec = find_spec("genai_prices")
    installed = os.stat(spec.origin if spec and spec.origin else __file__)
    return datetime.now(UTC).date(), installed.st_ino, installed.st_mtime_ns


def _listed_tiers(price_list: str, name: str, context: dict[str, Any]) -> Tiers:
    """If a model's price depends on the time of day, its highest price is used all day."""
    import genai_prices

    def at(hour: int) -> Any:
        time = datetime.now(UTC).replace(hour=hour)
        return genai_prices.calc_price(
            genai_prices.Usage(), name, provider_id=price_list, genai_request_timestamp=time, price_context=context
        )

    try:
        found = [at(0)]
    except LookupError:
        return []
    if isinstance(found[0].model.prices, list):
        found += map(at, range(1, 24))
    return max((_tiers(each.model_price) for each in found), key=lambda tiers: tiers[0][1].output if tiers else 0)


def _tiers(listed: Any) -> Tiers:
    from genai_prices.types import TieredPrices

    # `Rates` cannot express a fee per request or a separate rate for reasoning, so such a model has no known price.
    if listed.input_mtok is None or listed.requests_kcount or listed.output_reasoning_mtok:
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
