"""What the reports say in each state. The terminal and Markdown must both say it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from promptci.core.amount import Amount
from promptci.core.record import BudgetUse, ContractResult, Estimate, Objection, PromptChange, Revision, Shard, Spend
from promptci.core.trace import ModelCall
from promptci.reports.blocks import Snippet
from promptci.reports.diffs import answer_diff, excerpt_snippet, line_diff, snippet_lines, word_diff
from promptci.reports.headline import headline
from promptci.reports.markdown import markdown_report
from promptci.reports.terminal import terminal_report
from promptci.reports.text import dollars
from promptci.support.strings import both_ends
from tests.reports.records import LINKS, case, passing, record, regressed, scenes, side, unrun

SCENES = scenes()
SAME = {"usd": 0.0004}
FREE = {"spend": Spend()}
BROKEN = ContractResult(suite="s", name="TONE", passed=False, message="`rude` is not a Tone", path="p.txt", line=3)


def slipped(number):
    return case(f"slip_{number}", "flaky", (3, 4), (1, 4), first_move=-1, **SAME)


def known(name, head, **fields):
    return case(name, "still_failing" if not head[0] else "fixed", (0, 5), head, known_failure="old", **SAME, **fields)


def assert_says(made, *phrases):
    for report in (markdown_report(made), terminal_report(made, verbose=False, color=False)):
        for phrase in phrases:
            assert phrase in report


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (SCENES["all-good"], "No regressions in 40 cases"),
        (SCENES["one-regression"], "1 case regressed, 2 fixed · cost +30%"),
        (SCENES["budget-spent"], "Incomplete: 12 of 40 cases undecided (budget spent) · cost +30%"),
        (SCENES["fork"], "Incomplete: 40 of 40 cases undecided (no API key)"),
        (SCENES["model-upgrade"], "1 case regressed · cost −50%"),
        (SCENES["plan"], "Plan: 40 cases to compare"),
        (record(unrun("a", "unchanged"), **FREE), "No case changed · no model called"),
        (record(unrun("a", "unchanged"), contracts=(BROKEN,), **FREE), "1 contract broken · no model called"),
        (record(case("a", **SAME), spend=Spend(cache_hits=2)), "No regressions in 1 case · no model called"),
        (record(*map(slipped, range(12))), "Broad drop: 12 cases got worse and 0 better"),
        (record(case("a", "added", None, (0, 3), blocks=True)), "1 new case failed"),
        (record(regressed("a", **SAME), unrun("b", "undecided", cause="budget")), "1 case regressed, 1 undecided"),
        (record(known("a", (0, 5), newly_known=True)), "No regressions in 1 case, 1 known failure added"),
        (record(known("a", (5, 5))), "No regressions in 1 case, 1 fixed, 1 known failure now passing"),
        (record(case("a", "loosened", **SAME)), "No regressions in 1 case, 1 passing only on loosened checks"),
        (record(case("a", "still_failing", (0, 2), (0, 2), **SAME)), "No regressions in 1 case, 1 already failing"),
        (
            record(unrun("a", "removed", suite="gone"), unrun("b", "removed"), removed_suites=("gone",), **FREE),
            "Nothing to compare, 1 suite removed, 1 case removed · no model called",
        ),
        (
            record(*passing(2), objections=(Objection("fail", "Suite cost rose by 30%."),)),
            "Blocked, with no case regressed · cost +30%",
        ),
        (record(case("a", "added", None)), "1 new case passed"),
        (record(case("a", None, None), mode="run"), "1 case passed"),
        (record(case("a", None, None), case("b", None, None, (0, 1), blocks=True), mode="run"), "1 of 2 cases failed"),
        (record(unrun("a", None), mode="check", **FREE), "Valid: 1 suite, 1 case · no model called"),
        (record(mode="run", shard=Shard(2, 4, "", ()), **FREE), "No case to run · no model called (shard 2/4)"),
        (
            record(case("a", "added", None), mode="drift", base=None),
            "Recorded a baseline of 1 case; nothing was compared",
        ),
        (record(case("a", **SAME), mode="drift", observations=("Slower.",)), "No drift in 1 case, 1 other change seen"),
        (record(regressed("a", **SAME), mode="drift"), "Drift: 1 case regressed"),
        (record(*passing(2, usd=0.0002), mode="candidate"), "The candidate breaks none of 2 cases · cost −50%"),
        (record(regressed("a", **SAME), mode="candidate"), "Not ready to upgrade: 1 case regressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_headlines(made, expected):
    assert headline(made) == expected
    assert markdown_report(made).partition("\n")[0].endswith(expected)
    assert terminal_report(made, verbose=False, color=False).endswith(expected)


def test_a_plan_is_never_shown_as_green():
    assert markdown_report(SCENES["plan"]).startswith("### ⏳")


def test_a_regression_is_shown_with_its_evidence_link_diff_and_command():
    comment = markdown_report(SCENES["one-regression"], LINKS)

    opened = comment.partition("<details>")[0]
    assert f"]({LINKS.files}/evals/support.promptci.yaml#L14) · base passed 5/5, this PR 0/5" in opened
    assert "\n- within 30 days of delivery,\n+ for a little while after it arrives,\n" in opened
    assert "`promptci compare --base origin/main -k refund_window`" in opened
    assert "angry_customer" not in opened
    assert_says(SCENES["one-regression"], "base passed 3/5, this PR 2/5")


def test_a_dataset_row_is_linked_in_the_view_that_has_line_numbers():
    comment = markdown_report(record(regressed("a", path="my evals/rows.csv")), LINKS)

    assert f"({LINKS.files}/my%20evals/rows.csv?plain=1#L14)" in comment


def test_the_answer_shown_is_one_that_failed():
    failure = regressed("a")
    lucky_first = replace(failure.head, answers=(side("lucky", 1).answers[0], *failure.head.answers))

    assert_says(record(replace(failure, head=lucky_first)), "+ for a little while")


def test_cases_that_fail_alike_are_grouped():
    opened = markdown_report(SCENES["300-regressions"], LINKS).partition("<details>")[0]

    assert opened.count("```diff") == 1
    assert_says(SCENES["300-regressions"], "and 294 more", "0/150 (150 regressed)")


@pytest.mark.parametrize("limit", [1_000, 5_000, 60_000])
def test_a_long_report_drops_whole_blocks_and_counts_them(limit):
    made = record(*(regressed(f"行_{number}" * 30) for number in range(300)), notices=("é" * 100_000,) * 50)

    comment = markdown_report(made, LINKS, limit)

    assert limit * 0.7 < len(comment.encode()) <= limit
    assert comment.count("<details>") == comment.count("</details>")
    assert comment.count("```") % 2 == 0
    if limit > 1_000:
        failures = re.search("More failures.*?</details>", comment, re.DOTALL)[0]
        assert failures.count("❌") + int(re.search(r"_(\d+) more not shown._ See the \[job", failures)[1]) == 299
        assert "Prompt changes" in comment


def test_the_job_summary_holds_what_the_comment_cannot():
    assert "not shown" in markdown_report(SCENES["300-regressions"], LINKS)
    assert "not shown" not in markdown_report(SCENES["300-regressions"], LINKS, 1_000_000)


def test_a_spent_budget_leads_with_what_is_needed_and_how_to_raise_it():
    made = SCENES["budget-spent"]

    assert markdown_report(made).split("\n")[2].startswith("12 cases did not fit in the budget")
    assert terminal_report(made, verbose=False, color=False).startswith("12 cases did not fit in the budget")
    assert_says(made, "about 21,500 tokens ($0.007) more", "`budget-tokens: 100000`")


def test_only_the_limit_that_is_in_the_way_is_named():
    budget = BudgetUse(Amount(500_000, 0.01), Amount(9_000, 0.009), needed=Amount(9_000, 0.01))

    assert_says(replace(SCENES["budget-spent"], budget=budget), "pass `--budget-usd 0.023`.")


def test_a_plan_warns_of_a_budget_that_is_too_small():
    estimate = Estimate(40, 80, 0, Amount(900_000, None), Amount(2_000_000, None))

    assert_says(replace(SCENES["plan"], estimate=estimate), "80 calls to make", "unknown", "probably not cover")


def test_a_reason_that_many_cases_share_is_explained_once():
    opened = markdown_report(SCENES["fork"]).partition("<details>")[0]

    assert opened.count("ANTHROPIC_API_KEY is not set") == 1
    assert "+ Mention returns" in opened


def test_a_cost_change_within_the_noise_is_not_a_change():
    made = record(*(case(f"t{number}", usd=usd) for number, usd in enumerate([0.0001, 0.0009, 0.0002, 0.0007])))

    assert headline(made) == "No regressions in 4 cases"
    assert_says(made, "within noise")


def test_a_flaky_case_does_not_read_as_a_lost_pass():
    assert "| Passing | 2/2 | 1/2 | within noise |" in markdown_report(record(case("a"), slipped(1)))


def test_an_unknown_price_is_never_zero():
    unpriced = replace(case("a", usd=None), base=side("x", 1, usd=None))
    made = record(unpriced, spend=Spend(200, None, 2), budget=None)

    assert_says(made, "200 tokens (price unknown)", "Tokens per call")
    assert "$" not in markdown_report(made)


def test_a_program_that_made_no_call_is_unmetered_and_not_free():
    silent = side("x", 1, model="command", usd=None, usage=None, exchanges=())
    made = record(replace(case("a"), base=silent, head=silent), budget=None, **FREE)

    assert_says(made, "1 case unmetered")
    assert "| unmetered | unmetered |" in markdown_report(made)
    assert "no model called" not in headline(made)


def test_a_program_is_shown_with_its_number_of_calls():
    call = ModelCall("m", "request")
    before, after = side("x", 1, exchanges=(call,) * 2), side("y", 0, exchanges=(call,) * 3)
    made = record(replace(regressed("a"), base=before, head=after))

    assert_says(made, "base made 2 model calls, this PR 3", "Cost per 1,000 runs")
    assert "| Model calls per run | 2 | 3 |" in markdown_report(made)


def test_each_way_of_testing_less_is_named_in_the_open():
    made = record(
        known("excused", (0, 5), newly_known=True),
        known("mended", (5, 5)),
        case("eased", "loosened", loosened=("max_words: 20",)),
        unrun("deleted", "removed", suite="gone.yaml"),
        removed_suites=("gone.yaml",),
    )

    opened = markdown_report(made).partition("<details>")[0]
    assert all(name in opened for name in ("excused", "mended", "eased", "gone.yaml"))
    assert_says(made, "would fail `max_words: 20`", "deleted")


def test_a_known_failure_that_blocks_says_why():
    assert_says(record(regressed("a", known_failure="old")), "known failure (old) that now fails another check")


def test_drift_and_candidates_name_their_own_sides_and_commands():
    drift = record(regressed("a"), mode="drift", head=Revision("today"), observations=("Answers are 40% longer.",))
    candidate = record(regressed("a", model="next"), mode="candidate", head=Revision("next"))

    assert_says(drift, "baseline passed 5/5, today 0/5", "Answers are 40% longer.", "`promptci drift -k a`")
    assert_says(candidate, "current model passed 5/5, candidate 0/5", "Mean latency", "drift --candidate next -k a`")


def test_cached_results_of_unchanged_cases_are_counted():
    cached = case("a", "unchanged", None), case("b", "unchanged", None, (0, 1)), unrun("c", "unchanged")

    assert_says(record(*cached, **FREE), "3 cases unchanged (from the cache: 1 passed, 1 failed)")


def test_a_checks_own_diff_is_drawn_as_one():
    excerpt = "--- snapshot\n+++ answer\n@@ -1 +1 @@\n same\n-old\n+new"

    assert excerpt_snippet(excerpt).parts[-3:] == [(" ", "same"), ("-", "old"), ("+", "new")]
    assert not excerpt_snippet("- a list\n- in an answer").is_diff


def test_a_model_upgrade_names_both_models():
    assert_says(SCENES["model-upgrade"], "from `claude-haiku-4-5` to `claude-haiku-5-5`", "Mean latency")


def test_a_change_of_white_space_alone_can_be_seen():
    change = PromptChange(role="system", path="p", line=1, before="Be brief.\n", after="Be  brief.\n", cases=1)

    assert "- Be·brief.↵\n+ Be··brief.↵\n" in markdown_report(record(case("a"), prompt_changes=(change,)))


def test_a_change_deep_in_a_long_text_is_what_is_shown():
    words = [f"w{number}" for number in range(50_000)]
    before, after = " ".join(words), " ".join(words).replace(" w25000 ", " changed ")

    for diff in (word_diff, line_diff):
        lines = snippet_lines(Snippet(diff(before, after)), 64, 24)
        assert [line for line in lines if line[0] != " "] == [("-", "w25000"), ("+", "changed")]
        assert len(lines) < 8


@pytest.mark.parametrize(("diff", "gap"), [(word_diff, " "), (line_diff, "\n")])
def test_appending_does_not_mark_what_was_last(diff, gap):
    assert diff("one two three", f"one two three{gap}four") == [(" ", "one two three"), ("+", "four")]


def test_a_prompt_change_points_at_the_line_that_changed():
    change = PromptChange(role="system", path="p.txt", line=1, before="a\nb\nc", after="a\nb\nd", cases=1)

    assert_says(record(case("a"), prompt_changes=(change,)), "p.txt:3")


def test_code_keeps_its_indentation_in_a_diff():
    before, after = (f"def add(a, b):\n    {word} a + b" for word in ("return", "yield"))

    assert answer_diff(before, after) == [(" ", "def add(a, b):"), ("-", "    return a + b"), ("+", "    yield a + b")]
    assert word_diff(before, after)[1:3] == [("-", "    return"), ("+", "    yield")]


@pytest.mark.parametrize("scene", SCENES)
def test_a_narrow_terminal_loses_no_word_and_breaks_no_command(scene):
    wide, narrow = (terminal_report(SCENES[scene], verbose=False, color=False, width=width) for width in (None, 80))

    def words(report):
        return re.findall(r"[^\s·]+", re.sub(r"(?m)^ *[-+│]( .*)?$", "", report))

    assert words(narrow) == words(wide)
    assert re.findall("`promptci .*?`", narrow) == re.findall("`promptci .*?`", wide)
    sentences = [text for text in narrow.splitlines()[:-1] if "   " not in text and "`" not in text]
    assert all(len(text) <= 80 for text in sentences)


def test_one_edit_to_a_programs_requests_is_shown_once():
    requests = [f"Ticket {number}: be {{}} about it" for number in range(30)]
    changes = tuple(
        PromptChange(
            role="request 1", path="s", line=1, before=text.format("brief"), after=text.format("long"), cases=1
        )
        for text in requests
    )

    assert_says(record(case("a"), prompt_changes=changes), "Prompt changes (1)", "30 cases")


def test_a_long_removal_does_not_hide_the_addition():
    assert snippet_lines(Snippet(word_diff("old " * 5000, "new")), 64, 24)[-1] == ("+", "new")


@settings(max_examples=200)
@given(*[st.lists(st.sampled_from("abc"), max_size=8)] * 2)
def test_a_short_diff_holds_both_texts(before, after):
    parts = word_diff(" ".join(before), " ".join(after))

    for words, other_sign in ((before, "+"), (after, "-")):
        assert re.findall("[abc]", " ".join(text for sign, text in parts if sign != other_sign)) == words


@pytest.mark.parametrize(
    ("usd", "text"),
    [(0, "$0"), (0.0000004, "$0.0000004"), (0.00412, "$0.0041"), (0.0999, "$0.10"), (1234.5, "$1,234.50")],
)
def test_dollars(usd, text):
    assert dollars(usd) == text


def test_the_reason_for_red_comes_before_side_matters():
    comment = markdown_report(record(unrun("late", "undecided", cause="transient", reason="timed out"), regressed("a")))

    assert comment.index("Expected to contain") < comment.index("timed out") < comment.index("| Passing")


def test_drift_does_not_mark_the_middle_that_its_baseline_left_out():
    text = " ".join(f"w{number}" for number in range(600))
    failure = replace(regressed("a"), base=side(both_ends(text, 1500), 1), head=side(text, 0))

    made = record(failure, mode="drift", prompt_changes=())

    assert ("```diff" in markdown_report(made), made.summary.answers) == (False, None)
