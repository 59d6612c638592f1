"""The flags that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from promptci.app.options import Options, Outputs, parse_shard
from promptci.core.amount import DEFAULT_BUDGET_TOKENS
from promptci.core.request import DEFAULT_TIMEOUT

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


selection_flags = _together(
    click.argument("paths", nargs=-1, type=click.Path(path_type=Path)),
    click.option(
        "-k", "keyword", metavar="EXPR", help="Only cases whose suite, name or model match: 'refund and not eu'."
    ),
    click.option("--model", metavar="MODEL", help="Use this model in every suite."),
    click.option("--require-pinned", is_flag=True, help="Refuse a model id that is known to be an alias."),
)

report_flags = _together(
    click.option("--junit", type=FILE, help="Write JUnit XML."),
    click.option("--markdown", type=FILE, help="Write the Markdown summary."),
    click.option("--html", type=FILE, help="Write the HTML report."),
    click.option("--json", is_flag=True, help="Print the record, and nothing else, on standard output."),
    click.option("-v", "--verbose", is_flag=True, help="Show every case, with its answer."),
)

spending_flags = _together(
    click.option(
        "--budget-tokens",
        type=int,
        metavar="N",
        help=f"Never be billed more tokens than this.  [default: promptci.yaml's, or {DEFAULT_BUDGET_TOKENS}]",
    ),
    click.option("--budget-usd", type=float, metavar="X", help="Never be billed more dollars than this."),
    click.option("--concurrency", type=int, metavar="N", help="The most calls in flight at once."),
    click.option(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help=f"How long one call may take.  [default: {DEFAULT_TIMEOUT:g}, or more for a large max_tokens]",
    ),
    click.option("--no-cache", "cache", flag_value=False, default=True, help="Neither read nor write cached answers."),
    click.option("--cache-dir", type=FOLDER, metavar="FOLDER", help="Where to keep the cache.  [default: .promptci]"),
)

call_flags = _together(
    spending_flags,
    click.option("--record", type=FILE, help="Write the answers to a JSON Lines file."),
    click.option("--replay", type=EXISTING_FILE, help="Take the answers from a recording: no key, no call."),
)

run_flags = _together(
    selection_flags,
    report_flags,
    call_flags,
    click.option("--dry-run", is_flag=True, help="Show the plan and what it could cost, and call nothing."),
)


shard_flag = click.option(
    "--shard",
    metavar="I/N",
    callback=lambda context, flag, text: None if text is None else parse_shard(text),
    help="Run part I of N, on that share of the budget. `promptci merge` joins the records.",
)

cost_flag = click.option(
    "--max-cost-increase",
    type=float,
    metavar="PERCENT",
    help="Fail if suite cost rises by more than this, beyond noise.",
)


def split_flags(flags: dict[str, Any]) -> tuple[Options, Outputs]:
    outputs = {field.name for field in fields(Outputs)}
    return (
        Options(**{name: value for name, value in flags.items() if name not in outputs}),
        Outputs(**{name: value for name, value in flags.items() if name in outputs}),
    )
