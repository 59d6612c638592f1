"""Rewrite the reference at the end of docs/command-line.md from the commands themselves. Run it with `make docs`."""

import inspect
from collections import Counter
from pathlib import Path

import click

from promptci.cli.main import main

PAGE = Path(__file__).parent.parent / "docs" / "command-line.md"
MARK = "<!-- The rest is made by `make docs`. -->\n"


def flags_of(command: click.Command) -> list[tuple[str, str]]:
    context = click.Context(command)
    records = (flag.get_help_record(context) for flag in command.params if isinstance(flag, click.Option))
    return [(name, " ".join(text.split()).replace("|", "\\|")) for name, text in filter(None, records)]


def reference() -> str:
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    flags = {name: flags_of(command) for name, command in commands.items()}
    shared = [flag for flag, uses in Counter(flag for found in flags.values() for flag in found).items() if uses > 1]

    lines = ["", "## Commands", "", "| Command | Job |", "|---|---|"]
    for name, command in commands.items():
        usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))[1:]]).replace("|", "\\|")
        summary = " ".join(inspect.cleandoc(command.help).split("\n\n")[0].split())
        lines.append(f"| `{usage}` | {summary} |")
    lines += ["", "## Flags", "", "| Flag | Commands | Meaning |", "|---|---|---|"]
    own = [flag for found in flags.values() for flag in found if flag not in shared]
    for flag in (*shared, *own):
        users = ", ".join(name for name, found in flags.items() if flag in found)
        spelling = flag[0].replace("|", "\\|")
        lines.append(f"| `{spelling}` | {users} | {flag[1]} |")
    return "\n".join(lines) + "\n"


def current_page() -> str:
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + reference()


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
