"""Input that fuzzing showed to crash a parser, or to keep it busy for minutes. Now each takes a moment."""

import json

import pytest

from promptci.action.inputs import read_inputs
from promptci.app.records import read_record
from promptci.checks.judging.reply import read_ruling
from promptci.github.context import read_context
from promptci.reports.html import html_report
from promptci.reports.junit import junit_report
from promptci.reports.markdown import markdown_report
from promptci.reports.terminal import terminal_report
from promptci.suites.tables import Table
from promptci.support.json_reader import read_json
from promptci.support.problems import UsageError
from promptci.support.yaml_reader import Document
from tests.repo import PROJECT

NAMES = [f"k{number}" for number in range(50_000)] + ["last", "last"]


def test_a_repeated_name_is_found_among_very_many():
    with pytest.raises(UsageError, match="`last` appears twice"):
        read_json("{" + ",".join(f'"{name}":""' for name in NAMES) + "}", "it")
    with pytest.raises(UsageError, match="named `last`"):
        list(Table("a.csv", ",".join(NAMES), ()).rows(print))


def test_very_many_merge_keys():
    assert Document("a", "a: &a {x: 1}\nb:\n" + "  <<: *a\n" * 20_000).data["b"] == {"x": 1}


@pytest.mark.parametrize("reply", ["{}x", "Score: {}x", "Score: {0}/{0}"])
def test_a_judge_that_is_stuck_on_a_digit_gives_no_verdict(reply):
    assert read_ruling(reply.format("1" * 100_000), (0, 1)) is None


def test_a_pattern_that_repeats_its_stars(tmp_path):
    (tmp_path / "a.yaml").touch()

    assert [str(path) for path in read_inputs({"INPUT_PATHS": "**/" * 1100 + "a.*"}).options(tmp_path).paths] == [
        "a.yaml"
    ]
    with pytest.raises(UsageError, match="folders deep"):
        read_inputs({"INPUT_PATHS": "*/" * 1100}).options(tmp_path)


def test_an_event_that_is_nested_without_end(tmp_path):
    (tmp_path / "event").write_text('{"a":' * 100_000)

    with pytest.raises(UsageError, match="cannot be read"):
        read_context({"GITHUB_EVENT_NAME": "push", "GITHUB_EVENT_PATH": str(tmp_path / "event")})


def with_number(value, name, number):
    """Every number under that key is replaced. An empty name stands for all keys but the version."""
    if isinstance(value, list):
        return [with_number(item, name, number) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: number
        if type(item) in (int, float) and name in ("", key) and key != "version"
        else with_number(item, name, number)
        for key, item in value.items()
    }


@pytest.mark.parametrize(
    "number", [0, -1, 10**18, 10**200, 10**400, 1e30, 1e308, -1e308, 5e-324], ids=lambda n: str(n)[:6]
)
def test_any_record_that_decodes_gives_every_report(tmp_path, number):
    """A fork's author chooses every number in the record that we render."""
    record = json.loads((PROJECT / "tests/formats/record-1.json").read_bytes())
    record["cases"].append(record["cases"][0] | {"cause": "budget"})
    record["budget"]["limit"]["usd"] = 0
    record["budget"]["used"]["usd"] = 5e-324
    rendered = 0

    for name in ("", "tokens", "usd", "latency", "input_tokens", "output_tokens", "head_passed", "input_token_change"):
        (tmp_path / "record.json").write_text(json.dumps(with_number(record, name, number)))
        try:
            decoded = read_record(tmp_path / "record.json")
        except UsageError:
            continue
        reports = markdown_report(decoded), junit_report(decoded), terminal_report(decoded, verbose=True, color=False)
        assert all("refund" in report for report in (*reports, *([] if rendered else [html_report(decoded)])))
        rendered += 1

    assert bool(rendered) == (abs(number) <= 1e30)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"vars":{', '"vars":{"a":DEEP,'), ('"reply":{', '"reply":{"a":DEEP,'), ('"count":1', '"count":1000000000000')],
)
def test_a_record_that_is_too_deep_to_show_or_has_endless_shards_is_refused(tmp_path, old, new):
    sample = (PROJECT / "tests/formats/full-record-1.json").read_text()
    (tmp_path / "record.json").write_text(sample.replace(old, new.replace("DEEP", "[" * 300 + "]" * 300)))

    with pytest.raises(UsageError, match="not a promptci record"):
        read_record(tmp_path / "record.json")
