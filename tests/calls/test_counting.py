import base64
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptci.calls import counter
from tests.calls.suites import reasons, write_suite
from tests.fakes.provider import Reply, http_error

CLAUDE, GPT = "claude-haiku-5-5", "gpt-6-luna"
LONG = "word " * 8000  # 10,000 tokens
PDF = b"%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n%%EOF"


@pytest.mark.parametrize(("model", "api"), [(CLAUDE, "responses"), (GPT, "responses"), (GPT, "chat")])
def test_long_prompts_that_fit_are_run_after_one_count(repo, provider, model, api):
    repo.write("promptci.yaml", {"providers": {"openai": {"api": api}}})
    write_suite(repo, 3, model=model, text=LONG, allow_truncated=True)

    result = repo.run("--budget-tokens", 32_000)

    assert (result.code, len(provider.counted)) == (0, 1)
    assert not provider.counted[0].body.keys() & {"max_tokens", "max_output_tokens", "store", "service_tier"}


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


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_pdf_is_sent_only_as_far_as_its_count_fits(repo, provider, model):
    provider.count = lambda call: 30_000
    provider.answer = lambda call: Reply(call.prompt, input_tokens=30_000, delay=0.01)
    repo.write("terms.pdf", PDF)
    write_suite(repo, 5, model=model, images="terms.pdf")

    result = repo.run("--budget-tokens", 100_000)

    assert list(result.statuses.values()) == ["passed"] * 3 + ["skipped"] * 2
    block = (provider.calls[0].body.get("messages") or provider.calls[0].body["input"])[0]["content"][0]
    assert block["type"] == ("document" if model == CLAUDE else "input_file")
    assert base64.b64encode(PDF).decode() in str(block)


def test_a_pdf_that_cannot_be_counted_is_never_sent(repo, provider):
    provider.count = lambda call: http_error(404)
    repo.write("terms.pdf", PDF)
    write_suite(repo, 1, images="terms.pdf")

    assert "a PDF has to be counted" in reasons(repo.run()).pop()
    elsewhere = repo.run("--model", "ollama/small")
    assert (elsewhere.code, "cannot count a PDF" in elsewhere.stderr, provider.calls) == (2, True, [])


def test_a_programs_pdf_is_counted_at_the_gateway(repo, provider):
    source = {"type": "base64", "media_type": "application/pdf", "data": base64.b64encode(PDF).decode()}
    body = {"model": CLAUDE, "messages": [{"role": "user", "content": [{"type": "document", "source": source}]}]}
    program = f"""
        import json, os, urllib.request as http
        key = {{"x-api-key": os.environ["ANTHROPIC_API_KEY"]}}
        http.urlopen(http.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps({body}).encode(), key))
        print("done")
    """
    repo.write("app.py", program)
    tests = [{"name": "pdf", "assert": [{"contains": "done"}]}]
    repo.write("s.promptci.yaml", {"command": [sys.executable, "app.py"], "tests": tests})
    provider.answer, provider.count = lambda call: "ok", lambda call: 200_000

    assert (repo.run("--budget-tokens", 200_000).statuses, provider.calls) == ({"pdf": "skipped"}, [])
    assert repo.run().statuses == {"pdf": "passed"}
