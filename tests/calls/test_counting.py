import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptci.calls import counter
from tests.calls.suites import write_suite
from tests.fakes.provider import Reply, http_error

CLAUDE, GPT = "claude-haiku-5-5", "gpt-6-luna"
LONG = "word " * 8000  # 10,000 tokens
PDF = b"%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n%%EOF"


def test_short_prompts_stored_answers_dry_runs_and_other_servers_are_not_counted(repo, provider):
    write_suite(repo, 2, system=LONG)
    repo.run("--dry-run")
    assert not provider.counted
    repo.run()
    provider.counted.clear()
    write_suite(repo, 2, "short.promptci.yaml")
    write_suite(repo, 2, "local.promptci.yaml", model="ollama/small", system=LONG)

    assert (repo.run().code, provider.counted) == (0, [])


@pytest.mark.parametrize("reply", [404, 429, 500, 0, -1])
def test_with_no_usable_count_the_offline_bound_stays(repo, provider, reply):
    provider.count = lambda call: http_error(reply) if reply > 0 else reply
    write_suite(repo, 2, system=LONG)

    assert set(repo.run("--budget-tokens", 32_000).statuses.values()) == {"skipped"}
    assert repo.run().code == 0


@pytest.mark.parametrize("seed", range(8))
def test_the_budget_holds_when_counts_are_low_and_prompts_differ_in_dense_text(repo, provider, seed):
    rng = random.Random(seed)
    share, budget = rng.choice([0.3, 0.7, 0.92, 1]), rng.randrange(20_000, 90_000)

    def tokens(call):
        return call.tokens + call.text.count("#") * 3 // 4

    provider.count = lambda call: int(tokens(call) * share)
    provider.answer = lambda call: Reply("ok", input_tokens=tokens(call), delay=0.005)
    tests = [{"name": f"c{n}", "vars": {"q": f"{n}" + "#" * rng.choice([0, 400, 3000])}} for n in range(60)]
    suite = {"model": CLAUDE, "max_tokens": 5, "system": LONG[:4000], "prompt": "{{ q }}", "tests": tests}
    repo.write("s.promptci.yaml", suite | {"assert": [{"equals": "ok"}]})

    result = repo.run("--budget-tokens", budget)

    assert budget - 8000 < provider.billed_tokens <= budget
    assert set(result.statuses.values()) == {"passed", "skipped"}


@given(*[st.text("abé", max_size=8)] * 4)
def test_what_is_left_of_a_changed_text_is_all_that_is_new(start, old, new, end):
    before, after = start + old + end, start + new + end
    changed = counter._small_change(before, after)

    assert len(changed) <= len(new)
    cuts = [(after[:at], after[at + len(changed) :]) for at in range(len(after) + 1) if after[at:].startswith(changed)]
    assert any(before.startswith(head) and before[len(head) :].endswith(tail) for head, tail in cuts)
