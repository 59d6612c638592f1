"""A budget that could prove one failure must not be spread over them all."""

from collections import Counter

from tests.fakes.provider import Reply
from tests.verdicts.shop import case, change_prompt


def test_of_five_dear_cases_that_break_one_is_proven_and_the_rest_of_the_budget_is_kept(repo, provider):
    provider.answer = lambda call: Reply("ok" if call.texts[0] == "base" else "no", output_tokens=10_000)
    change_prompt(repo, *map(case, "abcde"), max_tokens=12_000)

    result = repo.compare()

    assert (result.code, Counter(result.changes.values())) == (1, {"regressed": 1, "unconfirmed": 4})
    assert provider.billed_tokens < 300_000
