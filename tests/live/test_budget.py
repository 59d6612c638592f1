"""The output cap and rate control, against a real server that answers one call at a time."""

import pytest

pytestmark = pytest.mark.live

MODEL = "smollm2:135m"


@pytest.mark.parametrize("provider_name", ["anthropic", "openai", "ollama"])
def test_the_bound_and_the_output_cap_hold_through_each_protocol(repo, live, provider_name):
    asks = ["Write a long story about a lighthouse.", "Write a long essay about this: 請求書の支払い期限 🙂 \ufdfa"]
    tests = [{"name": f"c{n}", "prompt": ask, "assert": [{"min_length": 1}]} for n, ask in enumerate(asks)]
    repo.write("s.promptci.yaml", {"model": f"{provider_name}/{MODEL}", "max_tokens": 16, "tests": tests})
    worst = repo.run("--dry-run").record["estimate"]["worst_case"]["tokens"]

    record = repo.run().record

    samples = [case["head"]["answers"][0]["sample"] for case in record["cases"]]
    assert max(sample["usage"]["output_tokens"] for sample in samples) == 16
    assert "length" in {sample.get("finish") for sample in samples}
    assert 0 < record["spend"]["tokens"] <= worst


@pytest.mark.parametrize("provider_name", ["ollama", "openai"])
def test_two_hundred_short_cases_finish_with_default_settings_and_no_timeout(repo, live, provider_name):
    tests = [{"vars": {"n": n}, "assert": [{"max_length": 1000}]} for n in range(200)]
    settings = {"max_tokens": 16 if provider_name == "openai" else 4, "allow_truncated": True}
    repo.write(
        "s.promptci.yaml", {"model": f"{provider_name}/{MODEL}", "prompt": "Say {{ n }}.", **settings, "tests": tests}
    )

    record = repo.run().record

    print(f"{record['duration']} s, {record['spend']}")
    assert {case["status"] for case in record["cases"]} <= {"passed", "failed"}
    assert record["spend"]["calls"] == 200
