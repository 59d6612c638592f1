"""What a comment says of the answers, from real runs."""

import json
import random

from tests.verdicts.test_answer_changes import VOUCHER, noisy

SUITE = "a.promptci.yaml"


def edit_prompt(repo, provider, new, added, check=None, count=12):
    """The model is noisy, and adds to its answer when the prompt says `offer`."""
    rng = random.Random(0)
    provider.answer = lambda call: f"{noisy(rng)} {added * ('offer' in call.prompt)}"
    tests = [{"name": f"t{n}", "vars": {"n": n}, "assert": [check or {"min_length": 1}]} for n in range(count)]
    repo.write(SUITE, {"model": "ollama/small", "prompt": "Be kind. {{ n }}", "tests": tests})
    repo.commit()
    repo.edit(SUITE, "Be kind.", new)


def comment(repo):
    result = repo.compare("--markdown", "comment.md")
    return result, *repo.read("comment.md").partition("<details>")[::2]


def test_a_voucher_in_every_answer_is_in_the_green_comment(repo, provider):
    edit_prompt(repo, provider, "Make an offer.", f"{VOUCHER}.")

    result, opened, _ = comment(repo)

    assert (result.code, len(provider.calls), opened.count("```diff")) == (0, 24, 1)
    assert f"New in 12 answers: `{VOUCHER}`" in opened
    assert f"New in 12 answers: `{VOUCHER}`" in result.stderr


def test_an_edit_of_white_space_shows_no_pattern(repo, provider):
    edit_prompt(repo, provider, "Be  kind.", "")

    result, opened, folded = comment(repo)

    assert (result.code, "What changed" in opened, "```" in opened) == (0, False, False)
    assert "The most changed answers (3 of 12)" in folded


def test_no_part_of_a_secret_is_in_a_phrase(repo, provider, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "Xq7vLm2p!Zr9tKw4b/Hn5cJd8s")
    edit_prompt(repo, provider, "Make an offer.", "Log in with Xq7vLm2p!Zr9tKw4b/Hn5cJd8s today.")

    result, opened, folded = comment(repo)

    assert "`Log in with [redacted] today`" in opened
    everything = f"{opened}{folded}{result.stderr}{json.dumps(result.record)}".lower()
    assert not any(part in everything for part in ("xq7vlm2p", "zr9tkw4b", "hn5cjd8s"))


def test_one_fault_in_eight_cases_is_shown_once(repo, provider):
    edit_prompt(repo, provider, "Make an offer.", VOUCHER, {"not_contains": "voucher"}, count=8)

    result, opened, folded = comment(repo)

    assert (result.code, opened.count("Expected "), folded.count("Expected ")) == (1, 1, 0)
    assert folded.count("fails `not_contains: voucher`") == 7


def test_a_long_prompt_and_input_are_kept_as_they_are(repo, provider):
    text = "one more line\n" * 400 + "the end"
    tests = [{"name": "t", "vars": {"text": text}, "assert": [{"min_length": 1}]}]
    repo.write(SUITE, {"model": "ollama/small", "prompt": "{{ text }}", "tests": tests})
    provider.answer = lambda call: "Fine."

    found = repo.run().cases["t"]

    assert (found["vars"]["text"], text in found["head"]["question"]) == (text, True)
