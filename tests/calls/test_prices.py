import pytest

from promptci.core.sample import Sample, Usage
from promptci.providers.endpoints import built_in_endpoints, resolve_model
from promptci.providers.prices import Prices
from promptci.providers.replies import read_reply
from promptci.providers.requests import make_request

CLAUDE, GPT = (resolve_model(name, built_in_endpoints({})) for name in ("claude-haiku-5-5", "gpt-6-luna"))


def test_anthropics_cached_tokens_are_added_to_its_input_and_priced_apart():
    usage = (
        b'{"input_tokens": 10, "output_tokens": 20, "cache_read_input_tokens": 1000,'
        b'"cache_creation_input_tokens": 400, "cache_creation": {"ephemeral_1h_input_tokens": 100}}'
    )
    request = make_request(CLAUDE, "messages", {"max_tokens": 50})

    sample = read_reply(request, b'{"content": [], "usage": %s}' % usage, 0)

    assert sample.usage.tokens == 1430
    assert Prices({}).cost(CLAUDE, sample) * 1e6 == pytest.approx(1 + 10 + 10 + 300 * 0.125 + 100 * 0.2)


def test_a_long_prompt_reprices_the_whole_request():
    costs = [Prices({}).cost(CLAUDE, Sample(text="", usage=Usage(tokens, 1000))) for tokens in (100_000, 100_001)]

    assert costs == pytest.approx([0.0105, 0.0525005])


@pytest.mark.parametrize(
    ("model", "body", "billing"),
    [
        (CLAUDE, {}, {"inference_geo": "us"}),
        (GPT, {}, {"service_tier": "priority"}),
        (GPT, {"service_tier": "auto"}, {"service_tier": "priority"}),
        (GPT, {"service_tier": "flex"}, {"service_tier": "default"}),
    ],
)
def test_the_worst_case_covers_the_dearest_way_that_the_request_could_be_served(model, body, billing):
    request = make_request(model, "chat", {"max_tokens": 100, **body})
    size = request.max_input_tokens
    dearest = Sample(text="", usage=Usage(size, 100, 0, size, size), billing=billing)

    assert Prices({}).cost(model, dearest) <= Prices({}).worst_case(request).usd * (1 + 1e-12)
