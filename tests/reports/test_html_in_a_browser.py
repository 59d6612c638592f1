import shutil

import pytest
from msgspec.structs import replace

from promptci.core.record import Answer, ContractResult, Grade
from promptci.core.request import Message, ToolCall
from promptci.core.sample import Sample
from promptci.core.trace import ModelCall
from promptci.reports.html import html_report
from promptci.support.strings import both_ends
from tests.reports.records import case, hostile, passing, record, regressed, scenes, side
from tests.reports.test_diffs import CHANGES, LONG

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.fail("put `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a record's report. Every test also asserts that the page asked for nothing and raised nothing."""
    page, file, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))

    def open_report(made):
        file.write_text(html_report(made), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def mixed():
    failure = regressed("refund")
    verdict = Grade("llm_judge: is polite", "failed", "Expected to be polite", "it sounds curt", score=0.2)
    last = Answer(Sample(text="No."), "failed", (verdict,))
    return record(
        case("greeting"),
        replace(failure, head=replace(failure.head, answers=(*failure.head.answers[:4], last))),
        case("exchange", "fixed", (0, 5), (5, 5), suite="sales.yaml"),
        case("farewell", model="gpt-6-luna", suite="sales.yaml"),
    )


def names(page):
    return page.locator(".case > summary strong").all_inner_texts()


def test_filters_and_search_narrow_the_list_together(show):
    page = show(mixed())
    assert names(page) == ["refund", "exchange", "greeting", "farewell"]

    page.get_by_role("radio", name="Passed").check()
    assert names(page) == ["greeting", "farewell"]
    page.locator("#suite").select_option("sales.yaml")
    assert names(page) == ["farewell"]
    page.get_by_role("radio", name="All").check()
    page.locator("#model").select_option("claude-haiku-5-5")
    assert names(page) == ["exchange"]
    page.get_by_role("searchbox").fill("CURT sounds")
    assert (names(page), page.get_by_role("status").inner_text()) == ([], "0 of 4 cases")
    page.locator("#suite").select_option("")
    assert names(page) == ["refund"]


def test_answers_stand_side_by_side_with_every_sample_and_the_judges_reason(show):
    page = show(mixed())
    base, head = page.locator(".case[open] section").first, page.locator(".case[open] section").last

    assert base.locator("del").inner_text() == "within 30 days of delivery"
    assert head.locator("ins").inner_text() == "for a little while after it arrives"
    assert base.locator(".answer").bounding_box()["y"] == head.locator(".answer").bounding_box()["y"]
    assert head.get_by_text("Expected to contain").bounding_box()["y"] < head.locator(".answer").bounding_box()["y"]
    assert "line-through" in base.locator("del").evaluate("mark => getComputedStyle(mark).textDecorationLine")
    head.get_by_role("button", name="Sample 5, failed").click()
    assert "Expected to be polite: it sounds curt" in head.inner_text()


def test_plots_are_for_many_groups_to_scale_with_the_worst_first_and_each_model_under_its_own_name(show):
    cases = [case(f"t{n}", suite=f"s{n % 4}") for n in range(7)] + [regressed("last", suite="s3")]
    page = show(record(*(replace(each, base=replace(each.base, model="older")) for each in cases)))

    page.get_by_text("Figures and other details").click()

    plot = page.get_by_role("group", name="Pass rate by suite")
    widths = [bar.bounding_box()["width"] for bar in plot.locator("rect").all()]
    assert [round(width / max(widths), 1) for width in widths[:4]] == [1, 0.5, 1, 1]
    assert plot.inner_text().split()[:5] == ["s3", "older", "2/2", "claude-haiku-5-5", "1/2"]
    assert page.locator("figure").count() == 2


def test_the_keyboard_is_enough(show):
    page = show(mixed())

    page.keyboard.press("/")
    page.keyboard.type("exch")
    for key in ("Tab", "Tab", "Tab", "Enter", "Enter"):
        page.keyboard.press(key)

    assert names(page) == ["exchange"]
    assert "passed 5/5" in page.locator(".case[open] .body").inner_text()


def test_it_follows_the_system_theme_until_told_otherwise(show):
    page = show(mixed())

    def is_dark():
        return page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128")

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Light or dark").click()
    assert not is_dark()


def test_it_fits_a_phone(show):
    page = show(record(regressed("x" * 300, suite="y" * 300), case("b")))

    page.set_viewport_size({"width": 360, "height": 700})

    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_markup_in_a_record_is_shown_as_text(show):
    image = '</script><img src="http://127.0.0.1:9/x" onerror="console.log(1)">'
    page = show(hostile(image, f"{image}2", f"{image}3"))

    for closed in page.locator(".case > summary").all()[1:]:
        closed.click()

    page.locator(".body").nth(6).wait_for()
    assert (image in names(page), page.locator("img").count()) == (True, 0)


def test_ten_thousand_cases_are_drawn_a_page_at_a_time_and_all_searched(show):
    page = show(record(*passing(9_000), *(regressed(f"row_{n}", check=f"equals: {n}") for n in range(1_000))))
    assert page.evaluate("document.querySelectorAll('*').length") < 1_000
    assert page.locator(".group").all_inner_texts() == ["Regressed equals (1,000)"]

    page.get_by_role("button", name="Show more").click()
    assert len(names(page)) == 200
    page.locator(".case > summary").nth(150).click()
    page.wait_for_url("**/*open=0.150")
    page.reload()
    assert page.locator(".case[open] > summary strong").all_inner_texts()[1] == names(page)[150]
    page.get_by_role("searchbox").fill("ticket_8999")
    assert names(page) == ["ticket_8999"]


def answered(before, after, name="a", **fields):
    return replace(regressed(name, **fields), base=side(before, 1), head=side(after, 0))


def marks(page):
    return [[text.strip() for text in page.locator(f".answer {tag}").all_inner_texts()] for tag in ("del", "ins")]


@pytest.mark.parametrize("name", ["japanese", "json", "long", "far apart"])
def test_only_the_change_is_marked(show, name):
    before, after, *changed = CHANGES[name]

    assert marks(show(record(answered(before, after)))) == changed


def test_indentation_and_invisible_characters_are_spelled_out(show):
    page = show(record(answered("if a:\n  b\nc d", "if a:\n    b\nc\u200b d")))

    assert marks(page) == [["↵\n··"], ["↵\n····", "\\u200b"]]


@pytest.mark.parametrize(
    ("today", "changed"), [(LONG, [[], []]), (LONG.replace(" w3 ", " x y "), [["w3"], ["x y"]])], ids=range(2)
)
def test_the_middle_that_a_baseline_left_out_is_not_new(show, today, changed):
    page = show(record(answered(both_ends(LONG, 1500), today), mode="drift"))

    assert marks(page) == changed
    assert page.locator(".answer").last.inner_text() == today


def test_inputs_are_shown_as_they_are_and_right_to_left_text_starts_at_the_right(show):
    page = show(record(answered("שלום.", "שלום, עולם!", vars={"id": 1234567890123456789, "note": "one\n  two"})))

    assert page.locator(".input").all_inner_texts() == ["1234567890123456789", "one\n  two"]
    box, word = page.locator(".answer").first.bounding_box(), page.locator(".answer del").bounding_box()
    assert word["x"] > box["x"] + box["width"] / 2


def test_prompt_changes_and_contracts_have_their_names(show):
    broken = ContractResult(suite="s", name="TONE", passed=False, message="no", path="p.txt", line=3)

    text = show(record(case("a"), contracts=(broken,))).locator("main").text_content()

    assert "TONE · p.txt:3" in text
    assert "system · evals/support.txt:3" in text


def test_a_search_finds_only_what_was_asked_or_said_and_marks_it_at_its_sample(show):
    page = show(
        record(*mixed().cases, case("plain", check="not_contains: voucher"), case("b", check="complete_answer"))
    )

    for word in ("answer", "voucher"):
        page.get_by_role("searchbox").fill(word)
        assert names(page) == []
    page.get_by_role("searchbox").fill("curt")
    assert page.locator("mark").all_inner_texts() == ["curt"]
    assert page.get_by_role("button", name="Sample 5, failed").get_attribute("aria-pressed") == "true"


def test_the_address_holds_the_view_and_the_counts_follow_it(show):
    page = show(mixed())

    page.locator("#suite").select_option("sales.yaml")
    assert page.locator(".chip").all_inner_texts() == ["All 2", "Regressed 0", "Fixed 1", "Passed 1"]
    page.get_by_role("radio", name="Passed").check()
    page.reload()
    assert names(page) == ["farewell"]
    page.go_back()
    page.get_by_text("2 of 4 cases").wait_for()
    page.get_by_text("exchange").click()
    page.get_by_role("link", name="Link to this case").click()
    page.reload()
    assert page.locator(".case[open] > summary strong").all_inner_texts() == names(page) == ["exchange"]
    page.get_by_role("radio", name="All").check()
    assert len(names(page)) == 4


@pytest.mark.parametrize("scene", ["one-regression", "300-regressions", "model-upgrade"])
def test_the_first_failure_is_on_a_phones_first_screen_with_its_check(show, scene):
    page = show(scenes()[scene])

    page.set_viewport_size({"width": 390, "height": 844})

    row = page.locator(".case > summary").first
    assert row.bounding_box()["y"] < 700
    assert "fails contains: " in row.inner_text()


def test_a_trace_shows_each_call_with_its_tools_and_their_results(show):
    calls = (
        ModelCall("m", "first", tool_calls=(ToolCall(name="find", arguments='{"id": 7}'),)),
        ModelCall("m", "second", "Done.", turns=(Message("tool", "shipped"),)),
    )
    page = show(record(replace(regressed("a"), head=side("Done.", 0, exchanges=calls))))

    for title in ("Model call 1 · m · calls find", "Model call 2"):
        page.get_by_text(title).click()

    assert all(text in page.locator(".body").inner_text() for text in ('find({"id": 7})', "shipped"))
