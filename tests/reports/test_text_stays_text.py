"""Every string in a record may be a stranger's, since the fork recipe renders a record that a fork uploaded."""

import json
import re
import shlex
from html.parser import HTMLParser
from types import SimpleNamespace

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st
from junitparser import JUnitXml

from promptci.evaluation.keyword import case_matcher
from promptci.reports.cases import reproduce
from promptci.reports.html import html_report
from promptci.reports.junit import junit_report
from promptci.reports.markdown import inline, markdown_problems, markdown_report
from promptci.reports.terminal import problem_report, terminal_report
from promptci.reports.text import quoted
from promptci.support.problems import Place, Problem
from tests.reports.records import LINKS, hostile, record, regressed

PIECES = [
    *("@someone", "@org/team", "#123", "GH-123", "org/repo#123", "deadbeef1234", ":smile:", "$x^2$", "a@b.example"),
    *("https://evil.example/x", "www.evil.example", "![i](http://evil.example/i.png)", "[l](http://evil.example)"),
    *("<img src=x>", "<script>", "</script>", "</details>", "<!-- promptci state -->", "<!--", "-->", "&#64;x", "&lt;"),
    *("`", "``", "```", "````", "~~~", "|", "\\", "\\|", "*", "**", "_", "__", "~", "[", "]", "(", ")", "[^1]", "!"),
    *("# ", "> ", "- ", "+ ", "1. ", "1)", "---", "===", "    ", "[ ] ", "[!NOTE]", "|:-|", "'", '"', "]]>", ":", "#"),
    *("\n", "\n\n", "\r", "\r\n", "\t", " ", "\xa0", "\x85", "\u2028", "\u202e", "\u200b", "\u200d", "\uffff", "\0"),
    *("\x1b[31m", "\x1b]8;;x\x07", "\x9b", "::error::x", "\n::stop-commands::x", "##[error]x", "##vso[task.x]"),
    *("word", "é", "日本語", "🙂", "and", "not"),
]
awkward = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
texts = st.lists(awkward | st.just("\ud800"), min_size=3, max_size=3)
encodable_texts = st.lists(awkward, min_size=3, max_size=3)


def problems(one, two, three):
    return [Problem(one, two, Place(three, 3, 2, one)), Problem(two, three)]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.prose, self.all_text, self.in_code = [], [], [], "", 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]
        self.in_code += tag == "code"

    def handle_endtag(self, tag):
        self.tags.append(f"/{tag}")
        self.in_code -= tag == "code"

    def handle_data(self, data):
        self.all_text += data
        if not self.in_code:
            self.prose.append(data)


def rendered(markdown):
    return Page(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))


def skeleton(page):
    """The tags whose number does not depend on whether a text is empty or has several lines."""
    free = ("p", "br", "pre", "code", "strong")
    return [tag for tag in page.tags if tag.lstrip("/") not in free]


def assert_inert(markdown):
    page = rendered(markdown)
    assert all(link.startswith((LINKS.files + "/", LINKS.details)) for link in page.links)
    assert not re.search(r"[@#`*<>\\]|GH-\d|\bdeadbeef1234\b|evil|:\w+:|\$\D", " ".join(page.prose))
    assert "<!--" not in markdown
    assert_no_control_characters(markdown)
    return page


def assert_no_control_characters(text):
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u202e\ud800-\udfff]", text)


@settings(max_examples=150)
@given(texts)
def test_the_comment_has_no_live_markup(three_texts):
    distinct = [
        text + mark if text in three_texts[:at] else text
        for at, (text, mark) in enumerate(zip(three_texts, "abc", strict=True))
    ]

    page = assert_inert(markdown_report(hostile(*distinct), LINKS))

    assert skeleton(page) == skeleton(rendered(markdown_report(hostile("a", "b", "c"), LINKS)))
    assert_inert(markdown_report(hostile(*three_texts)))
    assert set(skeleton(assert_inert(markdown_problems(problems(*three_texts), LINKS)))) <= {"h3", "/h3", "a", "/a"}


@pytest.mark.parametrize("text", ["a `b` c", "`", "``x", " padded ", "a|b", "\\", "*x*", "<b>", "@you", "a_b_c"])
def test_quoted_text_is_shown_as_it_was_written(text):
    assert rendered(f"is {inline(quoted(text))}.").all_text == f"is {text}.\n"


def test_ordinary_prose_stays_prose():
    sentence = 'It has 72 words (not 60), costs $0.41, and isn\'t "brief": raise max_tokens by 10%. 日本語'

    assert inline(sentence) == sentence


@settings(max_examples=100)
@given(texts)
@example(["\u200d::error::x", "#\u200d#[error]x", "x\n :\u200d:error::x"])
def test_the_log_has_no_command_and_no_escape(three_texts):
    reports = [terminal_report(hostile(*three_texts), verbose=verbose, color=False) for verbose in (False, True)]

    for log in (*reports, problem_report(problems(*three_texts), color=False)):
        assert not re.search(r"^\s*::|##\w*\[", log.replace("\u200d", ""), re.MULTILINE)
        assert_no_control_characters(log)


@given(texts)
def test_colour_is_the_only_difference_on_a_terminal(three_texts):
    plain, coloured = (terminal_report(hostile(*three_texts), verbose=True, color=color) for color in (False, True))

    assert plain != coloured
    assert re.sub("\x1b\\[[0-9;]+m", "", coloured) == plain


@given(texts)
def test_junit_is_well_formed_and_counts_right(three_texts):
    xml = JUnitXml.fromstring(junit_report(hostile(*three_texts)).encode())

    tests = [test for suite in xml for test in suite]
    assert (xml.tests, xml.failures, xml.errors) == (9, 5, 1)
    assert sorted(type(result).__name__ for test in tests for result in test.result) == [
        "Error",
        *["Failure"] * 5,
        *["Skipped"] * 2,
    ]
    assert len({(test.classname, test.name) for test in tests}) == 9


@settings(max_examples=15)
@given(encodable_texts)
@example(["</script><script>x</script>", "<!--<script>", '"><img src=x>'])
def test_the_html_report_gains_no_element(three_texts):
    html = html_report(hostile(*three_texts))

    page = Page(html)
    assert (page.tags.count("script"), page.links) == (2, ["data:,"])
    data = json.loads(re.search('<script id="data"[^>]*>([^<]*)</script>', html)[1])
    assert {row["case"]["name"] for row in data["rows"]} == set(three_texts)


@settings(max_examples=200)
@given(awkward)
def test_the_reproduce_command_selects_its_case(name):
    failure = regressed(name)

    words = shlex.split(reproduce(record(failure), failure, LINKS))

    assert words[:4] == ["promptci", "compare", "--base", "origin/main"]
    if words[4:]:
        flag, expression = words[4:]
        assert flag == "-k"
        assert case_matcher(expression)(SimpleNamespace(suite="s", name=name, model_id="m"))
