"""`promptci review --judge`."""

import json

from tests.fakes.provider import http_error

SUITE = """
    model: claude-haiku-5-5
    prompt: Greet me
    tests:
      - name: greet
        assert: [{llm_judge: It is polite., name: tone}, max_words: 1]
"""
RATED = {"please a": 5, "please b": 4, "please c": 4, "please go away": 1, "kind regards": 5, "no": 2, "what": 3}


def prepare(repo, provider, rated=RATED):
    provider.answer = lambda call: "Reason: By one word.\nVerdict: " + ("YES" if "please" in call.prompt else "NO")
    repo.write("a.promptci.yaml", SUITE)
    rows = [{"test": "greet", "model": "m", "prompt": "old", "answer": text, "rating": n} for text, n in rated.items()]
    repo.write("a.ratings.jsonl", "\n".join(map(json.dumps, rows)))


def test_agreement_and_each_disagreement_are_shown(repo, provider):
    from sklearn.metrics import cohen_kappa_score

    prepare(repo, provider)

    result = repo.promptci("review", "--judge")

    kappa = cohen_kappa_score([rating >= 4 for rating in RATED.values()], ["please" in text for text in RATED])
    assert (result.code, len(provider.calls)) == (0, len(RATED))
    assert "Agrees with people on 5 of 7 answers: 71%" in result.stdout
    assert "It failed 1 of 4 rated 4 or more, and passed 1 of 3 rated lower." in result.stdout
    assert f"kappa is {kappa:.2f}" in result.stdout
    assert "greet: rated 1, but the judge said yes: By one word.\n│ please go away" in result.stdout
    assert "greet: rated 5, but the judge said no: By one word.\n│ kind regards" in result.stdout
    assert "please a" not in result.stdout

    assert "on 4 of 7" in repo.promptci("review", "--judge", "--good", 3).stdout
    assert len(provider.calls) == len(RATED)


def test_ratings_of_one_kind_prove_nothing(repo, provider):
    prepare(repo, provider, {"please a": 5})

    assert "Rate both good and bad answers" in repo.promptci("review", "--judge").stdout


def test_no_verdict_is_incomplete_and_no_rating_or_key_is_bad_input(repo, provider, monkeypatch):
    prepare(repo, provider)
    provider.answer = lambda call: http_error(400) if "kind regards" in call.prompt else "YES"
    result = repo.promptci("review", "--judge")
    assert (result.code, "of 6 answers" in result.stdout, "1 of 7" in result.stdout) == (3, True, True)

    assert repo.promptci("review", "--judge", "--no-cache", "--budget-tokens", 10).code == 3
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert repo.promptci("review", "--judge", "--no-cache").code == 2
    prepare(repo, provider, {})
    assert "promptci review" in repo.promptci("review", "--judge").stderr
