"""`promptci review` and `min_rating`."""

import itertools
import json
import re
import signal
import subprocess
import sys

import pytest

from tests.fakes.provider import http_error
from tests.repo import PROJECT

FILE = "poem.ratings.jsonl"
SUITE = """
    model: claude-haiku-5-5
    prompt: "Write about {{ topic }}"
    tests:
      - name: rain
        vars: {topic: rain}
        assert:
          - min_rating: 4
"""


@pytest.fixture
def poem(repo, provider):
    numbers = itertools.count()
    provider.answer = lambda call: f"poem {next(numbers)}"
    repo.write("poem.promptci.yaml", SUITE)
    return repo


def review(repo, keys, *flags):
    return repo.promptci("review", "--rater", "test", *flags, input="".join(f"{key}\n" for key in keys))


def saved(repo):
    return [json.loads(line) for line in repo.read(FILE).splitlines()]


def averages(result):
    return re.findall(r"(current|base|older) +(\d+) +(\S+)", result.stdout)


def test_the_average_is_checked_with_no_call_and_no_key(poem, provider, monkeypatch):
    assert "promptci review" in poem.run().stdout
    assert averages(review(poem, "534")) == [("current", "3", "4.00")]
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    assert (poem.run("--no-cache").code, len(provider.calls)) == (0, 3)
    poem.edit("poem.promptci.yaml", "min_rating: 4", "min_rating: 4.1")
    assert poem.run().code == 1
    poem.edit("poem.promptci.yaml", "min_rating: 4.1", "{min_rating: 4, min_count: 4}")
    assert poem.run().code == 1


@pytest.mark.parametrize("edit", [("Write about", "Sing of"), ("topic: rain", "topic: snow"), ("haiku", "sonnet")])
def test_ratings_of_an_older_prompt_do_not_count(poem, provider, edit):
    review(poem, "555")
    poem.commit()
    poem.edit("poem.promptci.yaml", *edit)

    assert (poem.compare().changes, len(provider.calls)) == ({"rain": "regressed"}, 3)
    assert averages(review(poem, "444"))[-1] == ("current", "3", "4.00")
    assert poem.compare().code == 0


def test_ratings_outlive_a_rename_and_a_higher_cap(poem):
    review(poem, "555")
    poem.edit("poem.promptci.yaml", "name: rain", "name: drizzle\n    max_tokens: 2000")

    assert poem.run().code == 0


def test_averages_are_printed_for_each_version(poem, provider):
    review(poem, "122")
    poem.edit("poem.promptci.yaml", "Write about", "Sing of")

    assert averages(review(poem, "", "--averages")) == [("older", "3", "1.67"), ("current", "0", "-")]
    assert len(provider.calls) == 3


def test_with_a_base_both_sides_are_shown_unlabelled_and_credited_rightly(poem, provider):
    numbers = itertools.count()
    provider.answer = lambda call: f"{'new' if 'Sing' in call.prompt else 'old'}-{next(numbers)}"
    poem.commit()
    poem.edit("poem.promptci.yaml", "Write about", "Sing of")

    result = review(poem, "12345" * 8, "--base", "main", "-n", 20)

    asking = result.stdout.partition("Saved")[0]
    shown = re.findall(r"│ (\w+)-", asking)
    assert not re.search("Sing|Write|base|current", asking)
    assert shown not in (sorted(shown), sorted(shown, reverse=True), ["old", "new"] * 20)
    given = {side: [n % 5 + 1 for n, name in enumerate(shown) if name == side] for side in ("old", "new")}
    old, new = (f"{sum(given[side]) / 20:.2f}" for side in ("old", "new"))
    assert averages(result) == [("base", "20", old), ("current", "20", new)]


def test_with_a_base_an_unchanged_prompt_costs_nothing(poem, provider):
    poem.commit()

    assert ("No prompt differs" in review(poem, "", "--base", "main").stdout, provider.calls) == (True, [])


@pytest.mark.parametrize("keys", ["5q", "5", "965ss"])
def test_a_review_that_stops_loses_nothing_and_goes_on_for_free(poem, provider, keys):
    assert review(poem, keys).code == 0
    assert [rating["rating"] for rating in saved(poem)] == [5]
    poem.write(FILE, poem.read(FILE).rstrip().encode())

    review(poem, "43")

    assert ([rating["rating"] for rating in saved(poem)], len(provider.calls)) == ([5, 4, 3], 3)


def test_ctrl_c_at_the_question_keeps_what_was_rated(poem):
    command = [sys.executable, "-m", "promptci", "review"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=poem.root, text=True, **pipes) as process:
        print(5, file=process.stdin, flush=True)
        next(line for line in process.stdout if "Answer 2" in line)
        process.send_signal(signal.SIGINT)
        rest = process.stdout.read()

    assert (process.returncode, len(saved(poem)), "Traceback" in rest) == (0, 1, False)


def test_a_program_s_answers_can_be_rated(repo):
    repo.write("app.py", "print('a poem')")
    repo.write(
        "poem.promptci.yaml",
        {
            "command": [sys.executable, "app.py"],
            "watch": "app.py",
            "unmetered": True,
            "tests": [{"assert": [{"min_rating": 4}]}],
        },
    )

    assert "│ a poem" in review(repo, "5", "-n", 1).stdout
    repo.commit()
    assert repo.run().code == 0
    repo.edit("app.py", "a poem", "prose")
    assert repo.run().code == 1


def test_equal_answers_are_shown_once_and_count_each_time(poem, provider):
    provider.answer = lambda call: "the same"

    assert averages(review(poem, "4")) == [("current", "3", "4.00")]


def test_a_second_rater_adds_to_the_average_but_a_repeated_line_does_not(poem):
    review(poem, "555")
    poem.write(FILE, poem.read(FILE) * 2)

    assert averages(review(poem, "333", "--rater", "other")) == [("current", "6", "4.00")]


def test_a_new_rating_changes_only_its_own_case(poem):
    poem.write("poem.promptci.yaml", SUITE + "      - {name: sun, vars: {topic: sun}, assert: [min_rating: 4]}")
    review(poem, "555555")
    poem.commit()
    review(poem, "111", "--rater", "other", "-k", "sun")

    assert poem.compare().changes == {"rain": "unchanged", "sun": "regressed"}


def test_the_budget_holds(poem, provider):
    result = review(poem, "555", "--budget-tokens", 10)

    assert (result.code, provider.calls, "budget" in result.stdout) == (3, [], True)


def test_a_dollar_budget_needs_a_price_and_a_call_needs_a_key(poem, provider, monkeypatch):
    unpriced = review(poem, "555", "--budget-usd", 1, "--model", "openai/unheard-of")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    keyless = review(poem, "555")

    assert (unpriced.code, keyless.code, provider.calls) == (2, 2, [])
    assert "ANTHROPIC_API_KEY" in keyless.stderr


def test_a_provider_error_is_not_offered_for_rating(poem, provider):
    provider.answer = lambda call: http_error(400, "no poems")

    result = review(poem, "555")

    assert (result.code, "no poems" in result.stdout, (poem.root / FILE).exists()) == (3, True, False)


def test_an_answer_cannot_drive_the_terminal_or_put_a_key_in_the_file(poem, provider):
    key = provider.environ["ANTHROPIC_API_KEY"]
    provider.answer = lambda call: f"\x1b[2J\u2028{key}"

    result = review(poem, "5")

    assert "\\x1b[2J" in result.stdout
    assert key not in result.output + poem.read(FILE)
    assert poem.run().code == 0


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"version": 2, "stars": 9}', "newer promptci"),
        ("<<<<<<< HEAD", "merge conflict"),
        ('{"test": "rain", "model": "m", "prompt": "p", "rating": 6}', "<= 5"),
        ("rain,5", "not a rating"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_left_alone(poem, provider, line, said):
    poem.write(FILE, f"\n\n{line}\n".encode())

    for result in (review(poem, "555"), poem.promptci("check")):
        assert (result.code, said in result.stderr, f"{FILE}:3" in result.stderr) == (2, True, True)
    assert (poem.read(FILE), provider.calls) == (f"\n\n{line}\n", [])


@pytest.mark.parametrize("resave", [lambda data: data, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")])
def test_the_first_release_s_ratings_still_count(poem, resave):
    poem.write(FILE, resave((PROJECT / "tests/formats/ratings-1.jsonl").read_bytes()))

    assert averages(review(poem, "", "--averages")) == [("current", "2", "4.50")]
    assert poem.run().code == 0


@pytest.mark.parametrize(("watch", "code"), [(None, 2), (["app.sh"], 0)])
def test_ratings_of_a_program_need_watch_or_any_commit_would_void_them(repo, watch, code):
    repo.write("app.sh", "echo hello")
    repo.write(
        "app.promptci.yaml", {"command": ["sh", "app.sh"], "watch": watch, "tests": [{"assert": [{"min_rating": 4}]}]}
    )

    result = repo.promptci("check")

    assert (result.code, "add `watch`" in result.stderr) == (code, code == 2)
