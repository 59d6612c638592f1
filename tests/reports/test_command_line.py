import json
import re
import subprocess
import sys

import pytest
from junitparser import JUnitXml

from tests.fakes.provider import http_error
from tests.repo import PROJECT

SAMPLE = PROJECT / "tests/formats/record-1.json"
SUITE = """
    model: claude-haiku-5-5
    system_file: system.txt
    prompt: "{{ ticket }}"
    tests:
      - name: refund
        vars: {ticket: refund}
        assert:
          - contains: 30 days
          - max_words: 5
      - name: greeting
        vars: {ticket: hello}
        assert:
          - not_contains: sorry
      - name: warranty
        vars: {ticket: warranty}
        assert:
          - contains: two years
"""


@pytest.fixture
def shop(repo, provider):
    provider.answer = lambda call: call.texts[0]
    repo.write("support.promptci.yaml", SUITE)
    repo.write("system.txt", "Returns within 30 days.")
    repo.commit()
    repo.write("system.txt", "Returns are possible for a while.")
    return repo


def outcomes(path):
    tests = [test for suite in JUnitXml.fromfile(str(path)) for test in suite]
    assert all(test.time > 0 for test in tests)
    return {test.name: type(test.result[0]).__name__ if test.result else "passed" for test in tests}


def test_a_failing_comparison_writes_every_report(shop):
    result = shop.promptci("compare", "--junit", "out/j.xml", "--markdown", "out/m.md", "--html", "out/r.html")

    assert result.code == 1
    assert outcomes(shop.root / "out/j.xml") == {"refund": "Failure", "greeting": "passed", "warranty": "Skipped"}
    for report in (result.stdout, *(shop.read(f"out/{name}") for name in ("j.xml", "m.md", "r.html"))):
        assert "Expected to contain `30 days`" in report
        assert "Expected to have at most 5 words" in report
        assert "base passed 7/7, working tree 0/7" in report


def test_junit_of_a_run_tells_failures_from_errors(shop, provider):
    provider.answer = lambda call: http_error(400, "bad request") if call.prompt == "hello" else "two years"

    shop.promptci("run", "--junit", "j.xml")

    assert outcomes(shop.root / "j.xml") == {"refund": "Failure", "greeting": "Error", "warranty": "passed"}


def test_the_budget_that_the_report_suggests_finishes_the_run(shop):
    short = shop.promptci("run", "--budget-tokens", 10, "--junit", "j.xml")
    assert (short.code, set(outcomes(shop.root / "j.xml").values())) == (3, {"Error"})

    suggested = short.stdout.partition("pass `")[2].partition("`")[0]

    assert set(shop.run(*suggested.split()).statuses.values()) == {"passed", "failed"}


def test_verbose_shows_passing_cases_with_their_answers(shop):
    brief, verbose = (shop.promptci("run", "-k", "greeting", *flags).stdout for flags in ([], ["--verbose"]))

    assert "Returns are possible" not in brief
    assert "✓ greeting" in verbose
    assert "│ Returns are possible for a while." in verbose


def test_a_dry_run_shows_the_plan_and_calls_nothing(shop, provider):
    output = shop.promptci("compare", "--dry-run").stdout

    assert provider.calls == []
    assert all(text in output for text in ("Expected", "Worst case", "6 calls to make", "Plan: 3 cases to compare"))


def test_several_models_get_a_table(shop, provider):
    shop.edit("support.promptci.yaml", "model: claude-haiku-5-5", "models: [claude-haiku-5-5, ollama/small]")
    provider.answer = lambda call: "30 days, two years" if call.model == "small" else "no"

    rows = [
        line.split() for line in shop.promptci("run").stdout.splitlines() if line.endswith((" ms", " s", "latency"))
    ]

    assert [row[:3] for row in rows] == [
        ["Model", "Passing", "Cost"],
        ["claude-haiku-5-5", "1/3", "(33%)"],
        ["ollama/small", "3/3", "(100%)"],
    ]


def test_a_problem_is_shown_with_its_line_and_a_caret(shop):
    shop.edit("support.promptci.yaml", "contains: 30 days", "contain: 30 days")

    result = shop.promptci("check")

    first, source, caret, hint = result.stderr.splitlines()
    assert (result.code, first.partition(" error:")[0]) == (2, "support.promptci.yaml:8:9:")
    assert (source, caret.index("^")) == ("8 |       - contain: 30 days", source.index("contain"))
    assert hint.startswith("help: did you mean `contains`?")


def test_cutting_a_long_line_leaves_no_part_of_a_key(shop, provider):
    key = provider.environ["ANTHROPIC_API_KEY"]
    shop.edit("support.promptci.yaml", "contains: 30 days", f"contain: {'x' * 60} {key} and more")

    result = shop.promptci("check")

    assert "x" * 60 in result.stderr
    assert key[:8] not in result.stderr


def test_the_record_on_standard_output_holds_no_command_for_the_runner(shop, provider):
    provider.answer = lambda call: "###[error]x #\u200d#[y] \x9b2J"

    result = shop.run()

    assert not re.search("#\u200d?#|\x9b", result.stdout)
    assert result.cases["refund"]["head"]["answers"][0]["sample"]["text"] == provider.answer(None)


def test_a_stream_that_cannot_hold_every_character_still_gets_the_report(repo):
    process = repo.spawn("report", SAMPLE, env={"PYTHONIOENCODING": "iso8859-5"})
    process.stdout.reconfigure(encoding="iso8859-5")

    assert "1 case regressed" in process.communicate()[0]


def test_a_report_that_cannot_be_written_does_not_lose_the_result(shop):
    result = shop.promptci("compare", "--junit", "system.txt/j.xml", "--markdown", "m.md")

    assert result.code == 2
    assert "1 case regressed" in result.stdout
    assert "system.txt/j.xml" in result.stderr
    assert "1 case regressed" in shop.read("m.md")


def test_a_saved_record_gives_the_same_reports(shop):
    first = shop.compare("--junit", "1.xml", "--markdown", "1.md", "--html", "1.html")
    shop.write("record.json", first.stdout.encode())

    again = shop.promptci("report", "record.json", "--junit", "2.xml", "--markdown", "2.md", "--html", "2.html")

    assert again.code == 0
    assert again.stdout in first.stderr
    assert all(shop.read(f"1.{kind}") == shop.read(f"2.{kind}") for kind in ("xml", "md", "html"))


def test_a_record_from_the_first_release_opens(repo):
    result = repo.promptci("report", SAMPLE, "--json")

    assert "1 case regressed" in result.stderr
    assert result.changes == {case["name"]: case["change"] for case in json.loads(SAMPLE.read_bytes())["cases"]}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b'{"version": 2}', "newer promptci"), (b"", "not a promptci record"), (b"[1]", "not a promptci record")],
)
def test_a_record_that_cannot_be_read_is_refused_and_left_alone(repo, content, complaint):
    repo.write("record.json", content)

    result = repo.promptci("report", "record.json")

    assert result.code == 2
    assert complaint in result.stderr
    assert repo.read("record.json") == content.decode()


def test_the_terminal_report_imports_no_other_format():
    code = "import sys, promptci.app.output; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert not {"junit_xml", "jinja2", "rich", "promptci.reports.markdown"} & set(modules)
