import json
import sys
import textwrap
from itertools import count, cycle

import pytest

from tests.drift.shop import BAD, GOOD, MODEL, suite
from tests.fakes.provider import Reply, http_error
from tests.repo import PROJECT

FILE = "promptci-baseline.json"


def drift(repo, *arguments):
    return repo.promptci("drift", "--json", *arguments)


def entries(repo, path=FILE):
    return {entry["name"]: entry for entry in json.loads(repo.read(path))["cases"]}


@pytest.fixture
def recorded(shop, provider):
    assert drift(shop, "--update-baseline").code == 0
    provider.calls.clear()
    return shop


def test_a_quiet_check_asks_each_case_once_and_changes_nothing(recorded, provider):
    before = recorded.read(FILE)

    result = drift(recorded)

    assert (result.code, set(result.changes.values()), len(provider.calls)) == (0, {"still_passing"}, 2)
    assert (result.record["observations"], recorded.read(FILE)) == ([], before)


def test_a_broken_case_is_confirmed_despite_a_warm_cache_and_stays_until_accepted(recorded, provider):
    assert recorded.run().code == 0
    provider.answer = lambda call: BAD

    first, second = drift(recorded), drift(recorded)

    assert (first.code, second.code) == (1, 1)
    assert first.changes == {"refund": "regressed", "greeting": "still_passing"}
    refund = first.cases["refund"]
    assert refund["confirmed"]
    assert [refund[side]["answers"][0]["sample"]["text"] for side in ("base", "head")] == [GOOD, BAD]
    assert drift(recorded, "--update-baseline").code == 0
    assert (drift(recorded).code, drift(recorded).changes["refund"]) == (0, "still_failing")


def test_one_bad_answer_is_no_alarm(recorded, provider):
    asked = count()
    provider.answer = lambda call: BAD if "refund" in call.prompt and not next(asked) else GOOD

    result = drift(recorded)

    assert (result.code, result.changes["refund"]) == (0, "flaky")


@pytest.mark.parametrize(
    ("reply", "seen"),
    [
        (Reply(GOOD, model="claude-other"), f"{MODEL} is now served by claude-other; in the baseline it was {MODEL}."),
        (Reply(GOOD * 3), f"Answer length on {MODEL} rose from 33 characters to 99 characters."),
        (Reply(GOOD, output_tokens=90), f"Cost per 1,000 answers on {MODEL} rose from $0.0056 to $0.0461."),
    ],
)
def test_other_movement_is_reported_and_does_not_fail(recorded, provider, reply, seen):
    provider.answer = lambda call: reply

    result = drift(recorded)

    assert result.code == 0
    assert seen in result.record["observations"]


def test_refusals_are_reported(recorded, provider):
    provider.answer = lambda call: Reply(GOOD, finish="refusal")

    assert f"The share of refusals on {MODEL} rose from 0% to 100%." in drift(recorded).record["observations"]


def test_an_edited_case_is_named_and_is_not_drift(recorded, provider):
    recorded.edit("support.promptci.yaml", "30 days", "60 days")

    result = drift(recorded)

    assert (result.code, result.changes) == (0, {"refund": "added", "greeting": "still_passing"})
    assert "Edited since the baseline, so not compared: refund." in " ".join(result.record["notices"])


@pytest.mark.parametrize(("old", "new"), [("Ticket:", "Question:"), (MODEL, "gpt-6-luna")])
def test_a_baseline_that_fits_no_case_is_never_green(recorded, old, new):
    recorded.edit("support.promptci.yaml", old, new)

    result = drift(recorded)

    assert result.code == 3
    assert [notice.partition(",")[0] for notice in result.record["notices"]] == ["Edited since the baseline"]


def test_a_renamed_case_keeps_its_baseline_and_a_removed_one_is_named(recorded, provider):
    renamed = suite()
    renamed["tests"] = [renamed["tests"][0] | {"name": "returns"}]
    recorded.write("support.promptci.yaml", renamed)
    provider.answer = lambda call: BAD

    result = drift(recorded)

    assert result.changes == {"returns": "regressed"}
    assert result.record["notices"] == ["Removed since the baseline, so not compared: greeting."]
    drift(recorded, "--update-baseline")
    assert list(entries(recorded)) == ["returns"]


def test_accepting_some_cases_keeps_the_rest(recorded, provider):
    provider.answer = lambda call: "sorry"

    drift(recorded, "--update-baseline", "-k", "greeting")

    assert drift(recorded).changes == {"refund": "regressed", "greeting": "still_failing"}


@pytest.mark.parametrize("answer", [lambda call: http_error(400), lambda call: ""])
def test_a_failed_update_keeps_the_old_baseline(recorded, provider, answer):
    before = recorded.read(FILE)
    provider.answer = answer

    result = drift(recorded, "--update-baseline")

    assert (result.code, recorded.read(FILE)) == (3, before)
    assert recorded.git("status", "--porcelain") == f"?? {FILE}"


def test_requests_that_are_now_always_rejected_are_drift(recorded, provider):
    provider.answer = lambda call: http_error(400, "`stop` is no longer supported")

    result = drift(recorded)

    assert (result.code, "`stop` is no longer supported" in result.stderr) == (1, True)


def test_an_outage_is_incomplete(recorded, provider):
    provider.answer = lambda call: http_error(500, headers={"x-should-retry": "false"})

    assert (drift(recorded).code, set(drift(recorded).changes.values())) == (3, {"undecided"})


def test_votes_are_compared_as_votes(shop, provider):
    shop.write("support.promptci.yaml", suite(samples=3, min_pass=2))
    drift(shop, "--update-baseline", "-k", "refund")
    answers = cycle([GOOD, GOOD, BAD])
    provider.answer = lambda call: next(answers)
    assert drift(shop, "-k", "refund").changes == {"refund": "still_passing"}

    answers = cycle([GOOD, BAD, BAD])
    assert drift(shop, "-k", "refund").changes == {"refund": "regressed"}


def test_a_judge_that_moved_is_asked_afresh_and_caught(shop, provider):
    judged = suite(judge="gpt-6-luna")
    judged["tests"] = [{"name": "tone", "vars": {"ticket": "hello"}, "assert": [{"llm_judge": "It is polite."}]}]
    shop.write("support.promptci.yaml", judged)
    verdict = "Verdict: YES"
    provider.answer = lambda call: verdict if call.model == "gpt-6-luna" else GOOD
    assert (shop.run().code, drift(shop, "--update-baseline").code) == (0, 0)

    verdict = "Verdict: NO"

    assert drift(shop).changes == {"tone": "regressed"}


PROGRAM = """
    import json, os, urllib.request

    body = {"model": "claude-opus-4-5", "max_tokens": 50, "messages": [{"role": "user", "content": "Refund?"}]}
    headers = {"content-type": "application/json", "x-api-key": os.environ["ANTHROPIC_API_KEY"]}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    print(json.load(urllib.request.urlopen(request))["content"][0]["text"])
"""


def test_a_program_drifts_with_the_model_that_it_calls(shop, provider):
    shop.write("app.py", PROGRAM)
    shop.write("support.promptci.yaml", {"command": [sys.executable, "app.py"], "tests": suite()["tests"][:1]})
    assert drift(shop, "--update-baseline", "--baseline", "accepted.json").code == 0
    shop.commit()
    assert shop.run().code == 0
    provider.answer = lambda call: Reply(BAD, model="claude-other")

    result = drift(shop, "--baseline", "accepted.json")

    assert (result.code, result.changes) == (1, {"refund": "regressed"})
    assert "now served by claude-other" in result.record["observations"][0]
    assert "claude-opus-4-5" in " ".join(notice for notice in result.record["notices"] if "2027-01-22" in notice)


@pytest.mark.parametrize(
    ("edited", "change"), [("README.md", "regressed"), ("helper.py", "added"), ("app.py", "added")]
)
def test_a_program_with_no_watch_keeps_its_baseline_until_its_own_code_is_edited(shop, provider, edited, change):
    files = {"app.py": f"import helper\n{textwrap.dedent(PROGRAM)}", "helper.py": "", "README.md": ""}
    for path, text in files.items():
        shop.write(path, text)
    shop.write("support.promptci.yaml", {"command": [sys.executable, "-B", "app.py"], "tests": suite()["tests"][:1]})
    drift(shop, "--update-baseline")
    shop.write(edited, files[edited] + "\n# A remark.")
    provider.answer = lambda call: BAD

    assert drift(shop).changes == {"refund": change}


def test_a_dry_run_counts_every_sample_and_writes_nothing(shop, provider):
    planned = drift(shop, "--update-baseline", "--dry-run").record["estimate"]["calls"]
    assert (provider.calls, (shop.root / FILE).exists()) == ([], False)

    drift(shop, "--update-baseline")

    assert planned == len(provider.calls)


def test_a_missing_baseline_is_refused_before_any_call(shop, provider):
    result = drift(shop, "--baseline", "nowhere.json")

    assert (result.code, provider.calls) == (2, [])
    assert "--update-baseline" in result.stderr


def test_the_configuration_can_name_the_file(shop):
    shop.write("promptci.yaml", {"drift": {"baseline": "evals/accepted.json"}})

    drift(shop, "--update-baseline")

    assert (len(entries(shop, "evals/accepted.json")), drift(shop).code) == (2, 0)


@pytest.mark.parametrize("arguments", [[], ["--update-baseline"]])
@pytest.mark.parametrize(
    ("content", "said"),
    [('{"version": 3, "shape": "new"}', "newer promptci"), ('{"name": "package"}', "not a promptci baseline")],
)
def test_a_file_that_cannot_be_read_is_left_alone(shop, provider, content, said, arguments):
    shop.write(FILE, content)

    result = drift(shop, *arguments)

    assert (result.code, shop.read(FILE), provider.calls) == (2, content, [])
    assert said in result.stderr


def test_too_few_samples_to_confirm_anything_are_refused(recorded):
    recorded.edit(FILE, '"' + "." * 23, '"..')

    assert drift(recorded).code == 2


def test_a_windows_copy_reads_the_same(recorded):
    recorded.write(FILE, recorded.read(FILE).replace("\n", "\r\n").encode("utf-8-sig"))

    assert set(drift(recorded).changes.values()) == {"still_passing"}


def test_a_baseline_from_release_0_1_still_matches_its_suite(shop, provider):
    provider.answer = lambda call: BAD

    result = drift(shop, "--baseline", PROJECT / "tests/formats/baseline-1.json")

    assert result.changes == {"refund": "regressed", "greeting": "still_passing"}


def test_the_diff_of_an_update_is_about_the_case_that_moved(recorded, provider):
    def steady_lines():
        lines = recorded.read(FILE).splitlines()
        return [line for line in lines if not any(word in line for word in ("latency", "usual", "deviation"))]

    before, reordered = steady_lines(), suite()
    reordered["tests"].reverse()
    recorded.write("support.promptci.yaml", reordered)
    asked = count()
    provider.answer = lambda call: GOOD.replace("30", "60") if "refund" in call.prompt and next(asked) == 3 else GOOD

    drift(recorded, "--update-baseline")

    changed = [new.strip() for old, new in zip(before, steady_lines(), strict=True) if old != new]
    assert changed == ['"results": "' + "." * 22 + 'x"']


def test_the_baseline_holds_no_secret(shop, provider):
    key = provider.environ["ANTHROPIC_API_KEY"]
    leaky = suite()
    leaky["tests"][0]["assert"].append({"not_contains": key})
    shop.write("support.promptci.yaml", leaky)
    provider.answer = lambda call: Reply(f"{GOOD} {key}", model=key)

    drift(shop, "--update-baseline")

    assert "[redacted]" in shop.read(FILE)
    assert key[:20] not in shop.read(FILE)


def test_a_candidate_is_compared_with_the_current_model(shop, provider):
    provider.answer = lambda call: BAD if call.model == "gpt-6-luna" else GOOD

    result = drift(shop, "--candidate", "gpt-6-luna")

    assert (result.code, result.changes) == (1, {"refund": "regressed", "greeting": "still_passing"})
    assert [result.record[side]["label"] for side in ("base", "head")] == [MODEL, "gpt-6-luna"]
    report = shop.promptci("drift", "--candidate", "claude-sonnet-5-6")
    assert report.code == 0
    assert all(row in report.stdout.lower() for row in ("passing", "cost", "latency"))


@pytest.mark.parametrize("arguments", [[MODEL], [""], ["nonsense"], ["gpt-6-luna", "--update-baseline"]])
def test_a_candidate_that_compares_nothing_is_refused(shop, provider, arguments):
    assert (drift(shop, "--candidate", *arguments).code, provider.calls) == (2, [])


def test_only_the_candidate_has_to_be_pinned(shop):
    shop.write("support.promptci.yaml", suite("claude-haiku-4-5"))

    assert drift(shop, "--require-pinned", "--candidate", "gpt-5.5").code == 2
    retiring = drift(shop, "--require-pinned", "--candidate", "gpt-4o-mini-2024-07-18")
    assert (retiring.code, "2027-01-14" in retiring.record["notices"][0]) == (0, True)


def test_each_of_several_candidates_is_compared(shop, provider):
    provider.answer = lambda call: BAD if call.model == "gpt-6-luna" else GOOD

    result = drift(shop, "--candidate", "gpt-6-luna", "--candidate", "claude-sonnet-5-6", "--candidate", "gpt-6-luna")

    changes = [(case["model"], case["change"]) for case in result.record["cases"] if case["name"] == "refund"]
    assert (result.code, changes) == (1, [("gpt-6-luna", "regressed"), ("claude-sonnet-5-6", "still_passing")])
    report = shop.promptci("drift", "--candidate", "gpt-6-luna", "--candidate", "claude-sonnet-5-6").stdout
    rows = [line.split()[:3] for line in report.splitlines() if line.endswith("s") and "$" in line and "/2" in line][
        -3:
    ]
    assert [row[0] for row in rows] == [MODEL, "gpt-6-luna", "claude-sonnet-5-6"]
    assert [rows[0][2], rows[1][1], rows[2][1]] == ["2/2", "1/2", "2/2"]
