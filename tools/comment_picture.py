"""Draw a record's comment as a PNG, with GitHub's Markdown parser and a style close to GitHub's.

make comment-picture RECORD=record.json PICTURE=docs/comment.png
"""

import shutil
from pathlib import Path

import click
import cmarkgfm
from cmarkgfm.cmark import Options
from playwright.sync_api import sync_playwright

from promptci.app.records import read_record
from promptci.reports.blocks import Links
from promptci.reports.markdown import markdown_report

STYLE = """
body { margin: 0; padding: 8px; color: #1f2328; font: 14px/1.5 Inter, "Noto Sans", "Liberation Sans", sans-serif; }
article { border: 1px solid #d1d9e0; border-radius: 6px; overflow-wrap: break-word; }
header { padding: 8px 16px; border-bottom: 1px solid #d1d9e0; border-radius: 6px 6px 0 0; background: #f6f8fa; }
main { padding: 16px 16px 0; }
h3 { font-size: 1.25em; line-height: 1.25; }
h3, strong, th { font-weight: 600; }
h3, p, table, pre, ul, details { margin: 0 0 16px; }
a { color: #0969da; }
table { display: block; width: max-content; max-width: 100%; overflow: auto; border-collapse: collapse; }
th, td { padding: 6px 13px; border: 1px solid #d1d9e0; }
tr:nth-child(2n) { background: #f6f8fa; }
code { padding: .2em .4em; border-radius: 6px; background: #818b981f; font: 85% "Liberation Mono", monospace; }
pre { padding: 16px; overflow: auto; border-radius: 6px; background: #f6f8fa; line-height: 1.3; }
pre code { padding: 0; background: none; }
[data-sign="-"] { color: #82071e; background: #ffebe9; }
[data-sign="+"] { color: #116329; background: #dafbe1; }
"""
COLOUR_DIFFS = """
for (const code of document.querySelectorAll("pre[lang=diff] code")) {
  code.replaceChildren(...code.textContent.match(/.*\\n/g).map((line) => {
    const span = Object.assign(document.createElement("span"), { textContent: line });
    span.dataset.sign = line[0];
    return span;
  }));
}
"""


@click.command(help=__doc__)
@click.argument("record", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--width", default=820, show_default=True, help="In CSS pixels. A phone has about 390.")
@click.option("--unfold", metavar="TITLE", multiple=True, help="Open the folded section whose title holds this.")
def main(record: Path, picture: Path, width: int, unfold: tuple[str, ...]) -> None:
    markdown = markdown_report(read_record(record), Links(files="files", details="summary"))
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_GITHUB_PRE_LANG
    comment = cmarkgfm.github_flavored_markdown_to_html(markdown, options)
    header = "<header><strong>github-actions</strong> commented</header>"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 100}, device_scale_factor=2)
        page.set_content(f"<!doctype html><style>{STYLE}</style><article>{header}<main>{comment}</main></article>")
        page.evaluate(COLOUR_DIFFS)
        for title in unfold:
            page.locator("summary", has_text=title).first.click()
        page.screenshot(path=picture, full_page=True)


if __name__ == "__main__":
    main()
