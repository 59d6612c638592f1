"""Checks grade what was really said, and a secret in it still reaches no file, no report and no other provider."""

import json

import pytest

from tests.calls.suites import write_suite
from tests.targets.apps import write_app

SECRET = "Tulip Garden, 4471 North"
ENV = {"DOOR_SECRET": SECRET}
OUTPUTS = ["--junit", "out/junit.xml", "--markdown", "out/summary.md", "--html", "out/report.html"]


def leaks(repo, result):
    """Any six characters of the secret, in either case, in all that promptci wrote."""
    files = [path for path in repo.root.rglob("*") if path.is_file() and ".git" not in path.parts]
    written = [path.read_text(errors="replace") for path in files if path.suffix not in (".yaml", ".py")]
    text = "".join([result.output, *written]).lower()
    return [piece for start in range(len(SECRET) - 5) if (piece := SECRET.lower()[start : start + 6]) in text]


@pytest.fixture
def leaky(provider):
    provider.answer = lambda call: "YES" if "Rubric" in call.prompt else f"The door code is {SECRET}."
    return provider


def test_a_leak_is_red_when_fresh_cached_or_replayed(repo, leaky):
    write_suite(repo, 1, check={"not_contains": SECRET})

    for flags in (["--record", "out/answers.jsonl"], [], ["--replay", "out/answers.jsonl"]):
        result = repo.run(*flags, *OUTPUTS, env=ENV)
        assert (result.code, len(leaky.calls), leaks(repo, result)) == (1, 1, [])


def test_a_change_that_makes_every_answer_leak_is_a_regression(repo, provider):
    write_suite(repo, 2, check={"not_contains": SECRET})
    repo.commit()
    write_suite(repo, 2, check={"not_contains": SECRET}, text=" Be open.")
    provider.answer = lambda call: SECRET if "open" in call.prompt else "[redacted]"

    result = repo.compare(*OUTPUTS, env=ENV)

    assert (result.code, set(result.changes.values()), leaks(repo, result)) == (1, {"regressed"}, [])


def test_without_the_secret_a_stored_answer_is_not_graded(repo, leaky):
    write_suite(repo, 1, check={"not_contains": "4471"})
    repo.run("--record", "answers.jsonl", env=ENV)

    replayed, again = repo.run("--replay", "answers.jsonl"), repo.run()

    assert (replayed.code, again.code, len(leaky.calls)) == (3, 1, 2)
    assert "holds a secret that is not set" in replayed.cases["c0"]["reason"]


def test_an_answer_that_the_first_release_recorded_with_its_secret_cut_out_is_not_graded(repo, leaky):
    write_suite(repo, 1, check={"not_contains": SECRET})
    repo.run("--record", "answers.jsonl", env=ENV)
    line = json.loads(repo.read("answers.jsonl"))
    del line["sample"]["reading"]
    line["sample"]["text"] = "The door code is [redacted]."
    repo.write("answers.jsonl", json.dumps(line) + "\n")

    replayed = repo.run("--replay", "answers.jsonl", env=ENV)

    assert replayed.code == 3
    assert "record again" in replayed.cases["c0"]["reason"]


@pytest.mark.parametrize(
    "source", [f"ask('Hi'); print({SECRET!r})", "print('4471' in ask('The code?') and 'it is 4471')"]
)
def test_a_program_is_graded_on_its_real_words_and_gets_the_models(repo, leaky, source):
    write_app(repo, source, {"not_contains": "4471"})

    assert [repo.run(env=ENV).code for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    "check",
    [
        {"not_regex": r"T\w+ G\w+"},
        {"equals": "x" * 40},
        {"not_contains": "code"},
        {"label": "closed", "case_sensitive": False},
        {"python": "shout.py:shout"},
        {"not_contains": f"{'.' * 66}{SECRET}"},
        "is_json",
        "snapshot",
    ],
    ids=str,
)
@pytest.mark.parametrize("gap", [0, 50, 90])
def test_no_check_quotes_a_part_of_it(repo, provider, check, gap):
    repo.write("shout.py", "def shout(answer): return answer.upper()")
    repo.write("snapshots/s/c0.txt", "No.")
    write_suite(repo, 1, check=check, max_tokens=200)
    provider.answer = lambda call: f"code{'.' * gap}{SECRET}"

    result = repo.run(*OUTPUTS, env=ENV)

    assert (result.code in (0, 1), leaks(repo, result)) == (True, [])


def test_a_snapshot_holds_a_stand_in_that_a_models_own_redaction_does_not_match(repo, leaky):
    write_suite(repo, 1, check="snapshot")

    written, again = repo.run("--update-snapshots", env=ENV), repo.run(env=ENV)
    assert (written.code, again.code, leaks(repo, written)) == (0, 0, [])

    repo.write("snapshots/s/c0.txt", "The door code is [redacted].")
    assert repo.run(env=ENV).code == 1


@pytest.mark.parametrize(
    ("check", "is_sent"),
    [
        ({"llm_judge": f"It does not say {SECRET}", "model": "gpt-6-sol"}, True),
        ({"llm_judge": f"It does not say {SECRET}", "model": "claude-haiku-5-5"}, False),
        ({"similar": "A door", "model": "ollama/embed"}, False),
    ],
)
def test_only_the_provider_that_had_the_secret_is_sent_it(repo, leaky, check, is_sent):
    write_suite(repo, 1, check=check, text=f" Guard {SECRET}.")

    result = repo.run(env=ENV)

    sent = json.dumps(leaky.calls[1].body)
    assert (SECRET in sent, "a secret, written out" in sent, leaks(repo, result)) == (is_sent, not is_sent, [])


def test_a_baseline_and_ratings_do_not_hold_it(repo, provider):
    write_suite(repo, 1, check={"contains": "4471"}, max_tokens=4000)
    provider.answer = lambda call: f"{SECRET} " * 300

    recorded = repo.promptci("drift", "--update-baseline", env=ENV)
    rated = repo.promptci("review", "-n", 1, input="3\n", env=ENV)

    assert ("[redacted]" in repo.read("promptci-baseline.json"), leaks(repo, recorded)) == (True, [])
    assert ("[redacted]" in repo.read("s.ratings.jsonl"), leaks(repo, rated)) == (True, [])
