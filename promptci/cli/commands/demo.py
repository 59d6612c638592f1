from pathlib import Path

import click

from promptci.cli.flags import FILE


@click.command("demo", short_help="Show the comment for an example change, with no key.")
@click.option("--html", type=FILE, help="Write the HTML report too.")
@click.option("--json", "as_json", is_flag=True, help="Print the record in place of the comment.")
@click.option("--record", type=FILE, hidden=True)
def command(html: Path | None, as_json: bool, record: Path | None) -> None:
    """Compare two commits of a small example repo, and show the comment. Needs no key.

    \b
    Examples:
      promptci demo
      promptci demo --html report.html
    """
    from tempfile import TemporaryDirectory

    from promptci.app.demo import INTRODUCTION, compare_example
    from promptci.app.options import Outputs
    from promptci.app.output import write_reports
    from promptci.core.record import encode_record
    from promptci.reports.blocks import Links
    from promptci.reports.markdown import markdown_report

    with TemporaryDirectory() as folder:
        result = compare_example(Path(folder), record)
    click.echo(INTRODUCTION, err=as_json)
    click.echo(encode_record(result) if as_json else markdown_report(result, Links(base="main")))
    write_reports(result, Outputs(html=html))
