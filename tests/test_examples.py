"""Each example project passes as it is, and fails after the edit in its README."""

import csv
import json
import re
import shutil

import pytest

from tests.fakes.provider import Reply
from tests.repo import PROJECT


def install(repo, name):
    shutil.copytree(PROJECT / "examples" / name, repo.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    repo.commit()


def break_it(repo, name):
    file, old, new = re.search(r"```diff\n--- (.+)\n-(.+)\n\+(.+)\n```", repo.read(f"{name}/README.md")).groups()
    repo.edit(f"{name}/{file}", old, new)


def checks(case, status):
    """The kinds of check with that status on the head's first answer."""
    results = case["head"]["answers"][0]["checks"]
    return {result["check"].partition(":")[0] for result in results if result["status"] == status}


def test_facts(repo, provider):
    facts = {"France": "Paris", "boil": "100 °C", "Romeo": "Shakespeare", "planet": "Jupiter", "gas": "carbon dioxide"}

    def answer(call):
        fact = next(fact for topic, fact in facts.items() if topic in call.prompt)
        return f"It is {fact}." + " There is much more to say about that." * 5 * ("in detail" in call.text)

    provider.answer = answer
    install(repo, "facts")
    assert list(repo.run().statuses.values()) == ["passed"] * 5

    break_it(repo, "facts")
    result = repo.compare()

    assert (result.code, list(result.changes.values())) == (1, ["regressed"] * 5)
    assert [checks(case, "failed") for case in result.cases.values()] == [{"max_words"}] * 5
    assert checks(result.cases["capital"], "passed") == {"complete_answer", "contains", "not_contains"}


def test_log_summary(repo, provider):
    def answer(call):
        level, service, summary = re.search(r"\d (\w+) (\w+): (.*)", call.prompt).groups()
        before_example = call.texts[0].splitlines()[-1].partition("{")[0]
        return before_example + json.dumps({"level": level, "service": service, "summary": summary})

    provider.answer = answer
    install(repo, "log-summary")
    assert list(repo.run().statuses.values()) == ["passed"] * 20
    assert {call.api for call in provider.calls} == {"chat"}

    break_it(repo, "log-summary")
    result = repo.compare()

    assert (result.code, sorted(result.changes.values())) == (1, ["regressed"] * 10 + ["unconfirmed"] * 10)
    assert "`Summary:` before the JSON" in result.stdout


def test_reviews(repo, provider):
    install(repo, "reviews")
    rows = list(csv.DictReader(repo.read("reviews/reviews.csv").splitlines()))
    truth = {row["review"]: row["sentiment"] for row in rows[6:]}
    provider.answer = lambda call: truth.get(call.prompt, "positive") if "negative" in call.texts[0] else "positive"
    assert (repo.run().code, list(repo.run().statuses.values()).count("failed")) == (0, 3)

    break_it(repo, "reviews")
    result = repo.compare("--markdown", "comment.md")

    assert (result.code, "Accuracy fell 95.0% → 50.0%" in repo.read("comment.md").splitlines()[0]) == (1, True)
    assert len(repo.read("comment.md").encode()) < 7000  # The action adds links, and has to stay under 8 KB.


def test_support(repo, provider):
    def answer(call):
        if "kitchenware" not in call.texts[0]:
            return "YES" if "returns take 30 days" in call.prompt else "NO"
        order = re.search(r"\w-\d+", call.prompt)[0]
        return f"{order}: " + ("returns take 30 days." if "30 days" in call.text else "Anything for you.")

    provider.answer = answer
    install(repo, "support")
    passing = repo.run().record["cases"]
    assert [case["status"] for case in passing] == ["passed"] * 6
    assert {case["model"] for case in passing} == {"claude-haiku-5-5", "gpt-6-luna"}

    break_it(repo, "support")
    result = repo.compare()

    assert (result.code, [case["change"] for case in result.record["cases"]]) == (1, ["regressed"] * 6)
    assert checks(result.cases["late_return"], "failed") == {"llm_judge"}

    provider.answer = lambda call: "Z-9999: 30 days."
    assert "it cites Z-9999, not A-1042" in repo.run("--no-cache", "-k", "refund_window").stdout


def test_briefing(repo, provider):
    provider.answer = lambda call: "TONE: cautious\nMETRIC: sleep\nADVICE: Rest."
    install(repo, "briefing")
    assert (repo.promptci("check").code, repo.run().code) == (0, 0)

    break_it(repo, "briefing")
    checked, compared = repo.promptci("check"), repo.compare("--no-cache")

    assert (checked.code, compared.code, len(provider.calls)) == (1, 1, 1)
    assert "briefing/prompt.txt:4" in checked.stdout
    assert "METRIC offers `rhr`" in checked.stdout
    assert [contract["passed"] for contract in compared.record["contracts"]] == [True, False]


def test_handbook(repo, provider):
    def answer(call):
        return call.prompt if call.body["input"][1:] else Reply(tool_calls=[("search", {"query": call.prompt})])

    provider.answer = answer
    install(repo, "handbook")
    assert list(repo.run().statuses.values()) == ["passed"] * 3

    break_it(repo, "handbook")
    result = repo.compare()

    assert (result.code, set(result.changes.values())) == (1, {"regressed"})
    assert checks(result.cases["warranty"], "failed") == {"tool_result", "contains"}


def test_the_index_lists_every_example():
    listed = re.findall(r"\]\(([\w-]+)\)", (PROJECT / "examples/README.md").read_text())

    assert set(listed) == {path.name for path in (PROJECT / "examples").iterdir() if path.is_dir()}


@pytest.mark.sandbox
def test_write_function(repo, provider):
    def answer(call):
        name = "is_even" if "even" in call.prompt else "reverse_text"
        golden = repo.read(f"write-function/snapshots/functions/{name}.txt")
        return golden if name in call.prompt else "Here it is, as you asked:\n```python\ndef solve(): ...\n```"

    provider.answer = answer
    install(repo, "write-function")
    assert list(repo.run().statuses.values()) == ["passed"] * 2

    break_it(repo, "write-function")
    result = repo.compare()

    assert (result.code, set(result.changes.values())) == (1, {"regressed"})
    for case in result.cases.values():
        assert checks(case, "failed") == {"python_syntax", "python_exec", "snapshot", "min_rating"}
