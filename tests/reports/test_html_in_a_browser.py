import shutil

import pytest
from msgspec.structs import replace

from promptci.core.record import Answer, Grade
from promptci.core.sample import Sample
from promptci.reports.html import html_report
from tests.reports.records import case, hostile, passing, record, regressed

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

    assert base.locator("del").inner_text().strip() == "within 30 days of delivery,"
    assert head.locator("ins").inner_text().strip() == "for a little while after it arrives,"
    assert base.bounding_box()["y"] == head.bounding_box()["y"]
    head.get_by_role("button", name="Sample 5, failed").click()
    assert "Expected to be polite: it sounds curt" in head.inner_text()


def test_plots_are_drawn_to_scale(show):
    page = show(mixed())

    bars = page.get_by_role("group", name="Pass rate by suite").locator("rect")
    widths = [bars.nth(index).bounding_box()["width"] for index in range(bars.count())]
    assert [round(width / max(widths), 1) for width in widths] == [1, 0.5, 0.5, 1]
    assert page.locator("figure").count() == 4


def test_the_keyboard_is_enough(show):
    page = show(mixed())

    page.keyboard.press("/")
    page.keyboard.type("sales")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    assert names(page) == ["exchange", "farewell"]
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
    assert (names(page)[0], page.locator("img").count()) == (image, 0)


def test_ten_thousand_cases_are_drawn_a_page_at_a_time_and_all_searched(show):
    page = show(record(*passing(10_000)))
    assert page.evaluate("document.querySelectorAll('*').length") < 1_000

    page.get_by_role("button", name="Show more").click()
    assert len(names(page)) == 200
    page.get_by_role("searchbox").fill("ticket_9999")
    assert names(page) == ["ticket_9999"]
