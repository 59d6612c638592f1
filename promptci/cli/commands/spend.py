from pathlib import Path

import click

from promptci.cli.flags import FOLDER


@click.command("spend", short_help="Total what past runs paid.")
@click.option("--cache-dir", type=FOLDER, metavar="FOLDER", help="The folder that the runs used.  [default: .promptci]")
@click.option("--json", "as_json", is_flag=True, help="Print the totals as JSON.")
def command(cache_dir: Path | None, as_json: bool) -> None:
    """Total the calls, tokens and dollars of past runs, by day and model.

    \b
    Examples:
      promptci spend
      promptci spend --json
    """
    import msgspec

    from promptci.app.options import Options
    from promptci.app.repository import find_root
    from promptci.calls.spending import SPEND_VERSION, Paid, read_spending
    from promptci.calls.state import STATE_FOLDER
    from promptci.reports.text import aligned

    folder = cache_dir or find_root(Options())[0] / STATE_FOLDER
    spending, unreadable = read_spending(folder)
    total = sum(spending.values(), Paid())
    if unreadable:
        click.echo(f"Damaged lines left out of the totals: {unreadable:,}.", err=True)

    def figures(paid: Paid) -> dict[str, object]:
        return {"calls": paid.calls, "tokens": paid.amount.tokens, "usd": paid.amount.usd}

    def cells(paid: Paid) -> tuple[str, ...]:
        usd = paid.amount.usd
        return f"{paid.calls:,}", f"{paid.amount.tokens:,}", "unknown" if usd is None else f"${usd:,.6f}"

    if as_json:
        rows = [{"day": day, "model": model, **figures(paid)} for (day, model), paid in spending.items()]
        click.echo(msgspec.json.encode({"version": SPEND_VERSION, "total": figures(total), "rows": rows}))
    elif not spending:
        click.echo(f"No run that used {folder} has paid for a call.")
    else:
        table = [(*key, *cells(paid)) for key, paid in spending.items()]
        header = ("Day (UTC)", "Model", "Calls", "Tokens", "Cost")
        click.echo(aligned([header, *table, ("Total", "", *cells(total))], figures=3))
