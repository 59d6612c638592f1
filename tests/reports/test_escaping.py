"""Each escape by itself: what could act is disarmed, and what could not is left as it was."""

import json
import sys
from contextlib import redirect_stdout

import pytest
from junitparser import JUnitXml

from promptci.core.record import Objection
from promptci.github.workflow import Annotation, commands_stopped, set_outputs
from promptci.reports.junit import junit_report
from promptci.reports.markdown import Links, inline, markdown_report
from promptci.reports.text import for_log, json_for_log, one_line, quoted, split_code, visible
from promptci.support.problems import Place
from tests.reports.records import record, regressed, unrun


def test_every_character_that_acts_or_hides_is_spelled_out():
    hidden = "\0\x08\x0b\r\x1f\x7f\x9f\xad\u200b\u2028\u202e\u2060\u2069\ud800\udfff\ufeff\ufffe\uffff"

    assert visible(hidden) == ascii(hidden)[1:-1]
    assert (visible("é\t👩\u200d👧\r\n"), one_line("a\tb\nc")) == ("é\t👩\u200d👧\n", "a b\\nc")


def test_quoted_text_is_one_short_line():
    assert quoted("a\n\x1bcde", 5) == "`a\\n\\x1bc…`"


def test_a_log_is_changed_only_where_a_runner_would_obey_it():
    harmless = "a::b #1 [x] ## title\n: once\nx#[1]"

    assert for_log(harmless) == harmless
    assert for_log("a\n  ::error::x ##[group]\x1b") == "a\n\\  ::error::x #\\#[group]\\x1b"


def test_json_for_a_log_holds_the_same_data():
    written = json_for_log('"#1 ##[x] #\u200d#[x] \x9b é"'.encode())

    assert written.decode() == '"#1 \\u0023#[x] \\u0023\u200d#[x] \\u009b é"'
    assert json.loads(written) == "#1 ##[x] #\u200d#[x] \x9b é"


@pytest.mark.parametrize("text", ["a", " ", "  ", " a ", "a ", " a", "`", "a``b`c", "`a`"])
def test_quoted_text_is_split_out_whole(text):
    assert list(split_code(f"x {quoted(text)} y")) == [(False, "x "), (True, text), (False, " y")]


@pytest.mark.parametrize(("line", "code"), [("``a`", []), ("`a``", []), ("`a``b`", ["a``b"]), ("` a`", [" a"])])
def test_only_fences_of_one_length_make_code(line, code):
    assert [piece for is_code, piece in split_code(line) if is_code] == code


@pytest.mark.parametrize("word", ["_a", "a_", "$x", "GH-1", "www.a", "abcdef1", "(abcdef1)", ":a:", "a@b", "#1"])
def test_a_word_that_could_act_becomes_code(word):
    assert inline(f" see {word} now ") == f"see `{word}` now"


@pytest.mark.parametrize("word", ["a_b", "$1", "xabcdef1", "abcdef1x", "note:", ":", "é"])
def test_a_word_that_could_not_act_stays_prose(word):
    assert inline(f"see {word} now") == f"see {word} now"


@pytest.mark.parametrize(
    ("notice", "shown"),
    [("1. a", "1\\. a"), ("1)", "1\\)"), ("- a", "\\- a"), ("===", "\\==="), ("1.5 a", "1.5 a"), ("-1 a", "-1 a")],
)
def test_a_line_never_starts_a_list_or_a_heading(notice, shown):
    assert f"\n{shown}\n" in markdown_report(record(notices=(notice,)))


@pytest.mark.parametrize(
    ("path", "line", "link"),
    [
        ("a/s.yaml", 3, "[`s.yaml:3`](https://github.example/a%20%29/a/s.yaml#L3)"),
        ("../a b).csv", 3, "[`a b).csv:3`](https://github.example/a%20%29/a%20b%29.csv?plain=1#L3)"),
        ("<!--.csv", 0, "[`<!\u200b--.csv`](https://github.example/a%20%29/%3C%21--.csv)"),
    ],
)
def test_a_link_stays_inside_the_repository_and_its_brackets(path, line, link):
    failing = record(regressed("a", path=path, line=line))

    assert link in markdown_report(failing, Links(files="https://github.example/a )"))


def test_junit_spells_out_what_xml_cannot_hold():
    odd, shown = "a\x1b\nb", "a\\x1b\\nb"
    cases = unrun(odd, None, suite=odd, path=odd, reason=odd), unrun("b", "undecided", suite=odd, cause=odd)

    [[skipped, undecided]] = JUnitXml.fromstring(junit_report(record(*cases)).encode())

    texts = skipped.name, skipped.classname, skipped._elem.get("file"), skipped.result[0].message
    assert {*texts, undecided.result[0].type} == {shown}


def test_a_junit_message_is_the_first_line_of_its_body():
    objections = Objection("fail", "\na\x1b\tb\nmore"), Objection("fail", " ")

    [tests] = JUnitXml.fromstring(junit_report(record(objections=objections)).encode())

    assert [(test.result[0].message, test.result[0].text) for test in tests] == [
        ("a\\x1b b", "\na\\x1b\tb\nmore"),
        ("failed", " "),
    ]


def test_a_cell_a_name_and_a_place_stay_inert():
    odd = "<!--|@a"
    comment = markdown_report(record(regressed(odd, path=odd, suite=odd), regressed("")))

    assert "| `<!\u200b--\\|@a` |" in comment
    assert "❌ **`<!\u200b--|@a`** · `<!\u200b--|@a:14`" in comment
    assert "`evals/support.promptci.yaml:14`" in comment
    assert "**unnamed**" in comment


def test_the_markers_are_flushed_before_a_program_can_write(tmp_path):
    with (tmp_path / "log").open("w") as log, redirect_stdout(log):
        with commands_stopped():
            assert (tmp_path / "log").read_text().count("::") == 2
        assert (tmp_path / "log").read_text().count("::") == 4


def test_an_annotation_is_one_command():
    odd = "%\r\n:,"

    assert str(Annotation("error", odd, odd, Place(odd, 1, 2))) == (
        "::error file=%25%0D%0A%3A%2C,line=1,col=2,title=%25%0D%0A%3A%2C::%25%0D%0A:,"
    )
    assert str(Annotation("warning", "a", "b")) == "::warning title=a::b"


def test_all_that_is_printed_while_commands_are_stopped_is_between_the_markers(capsys):
    with commands_stopped():
        print("unfinished", end="", file=sys.stderr)

    start, text, end = capsys.readouterr().out.splitlines()
    assert (text, start) == ("unfinished", f"::stop-commands::{end.strip(':')}")


def test_an_output_cannot_guess_its_end(tmp_path):
    for _ in range(2):
        set_outputs({"GITHUB_OUTPUT": str(tmp_path / "out")}, {"a": "b"})

    start, value, end, *_, next_end = (tmp_path / "out").read_text().splitlines()
    assert (start, value, end == next_end) == (f"a<<{end}", "b", False)
