"""What a prompt costs is worked out at uncached rates. What a run spent is worked out at the real ones."""

import json

import pytest
from aiohttp import web

from tests.calls.suites import write_suite

MODEL = "claude-sonnet-4-6"
UNCACHED, CACHED = (10_010 * 3 + 5 * 15) / 1e6, (10 * 3 + 10_000 * 0.3 + 5 * 15) / 1e6
LONG = " Be kind." * 5000


def cached_if(is_cached):
    def answer(call):
        read = 10_000 if is_cached(call) else 0
        usage = {"input_tokens": 10_010 - read, "cache_read_input_tokens": read, "output_tokens": 5}
        content = [{"type": "text", "text": call.prompt[:9]}]
        return web.json_response({"model": MODEL, "content": content, "stop_reason": "end_turn", "usage": usage})

    return answer


def test_a_base_in_the_providers_cache_does_not_make_the_head_look_dearer(repo, provider):
    write_suite(repo, 4, model=MODEL, text=LONG)
    repo.commit()
    repo.edit("s.promptci.yaml", "kind", "nice")
    provider.answer = cached_if(lambda call: "kind" in call.prompt)

    first, again = (repo.compare("--max-cost-increase", 10) for _ in range(2))

    for result in (first, again):
        costs = [
            case[side]["answers"][0]["sample"]["usd"] for case in result.cases.values() for side in ("base", "head")
        ]
        assert (result.code, costs) == (0, pytest.approx([UNCACHED] * 8))
    bases = sum("kind" in call.prompt for call in provider.calls)
    assert first.record["spend"]["usd"] == pytest.approx(bases * CACHED + (len(provider.calls) - bases) * UNCACHED)


def test_max_cost_does_not_pass_by_the_luck_of_a_warm_cache(repo, provider):
    write_suite(repo, 1, model=MODEL, text=LONG, check={"max_cost": 0.01})
    provider.answer = cached_if(lambda call: True)

    assert [repo.run().statuses for _ in range(2)] == [{"c0": "failed"}] * 2


@pytest.mark.parametrize("from_version_1_0", [False, True])
def test_drift_sees_no_rise_in_cost_when_the_cache_has_gone_cold(repo, provider, from_version_1_0):
    write_suite(repo, 2, model=MODEL, text=LONG)
    provider.answer = cached_if(lambda call: True)
    assert repo.promptci("drift", "--update-baseline").code == 0
    if from_version_1_0:
        baseline = json.loads(repo.read("promptci-baseline.json"))
        for entry in baseline["cases"]:
            entry["measures"]["usd"]["usual"] = entry["example"]["usd"] = CACHED
            entry["example"]["usage"]["cache_read_tokens"] = 10_000
        repo.write("promptci-baseline.json", json.dumps(baseline))
    provider.answer = cached_if(lambda call: False)

    result = repo.promptci("drift", "--json")

    assert (result.code, result.record["observations"]) == (0, [])
    assert "cost +" not in repo.promptci("drift").output
