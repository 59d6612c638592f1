"""The `promptci` command."""

import gc
import importlib
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any

import click

from promptci.support.problems import FILE_HINT, Problem, UsageError
from promptci.version import VERSION


class Commands(click.Group):
    """Each module in `commands/` is a command, imported only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "commands")])]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"promptci.cli.commands.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click suggests only the commands that are already imported."""
        try:
            return super().resolve_command(ctx, args)
        except click.exceptions.NoSuchCommand:
            raise click.exceptions.NoSuchCommand(args[0], possibilities=self.list_commands(ctx), ctx=ctx) from None

    def invoke(self, ctx: click.Context) -> Any:
        """A command returns its exit code. An expected failure never shows a traceback."""
        try:
            code = super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (UsageError, OSError) as error:
            from promptci.app.output import EXIT_USAGE, show_problems

            show_problems(error if isinstance(error, UsageError) else UsageError(Problem(str(error), FILE_HINT)))
            code = EXIT_USAGE
        ctx.exit(code or 0)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="promptci")
def main() -> None:
    """Review prompt changes like code: what passed, what broke and what it costs.

    \b
    Examples:
      promptci init       write a starter suite and a workflow
      promptci run        run the suites in the working tree
      promptci compare    see what CI will say about your change

    Exit codes: 0 pass, 1 fail, 2 bad input, 3 incomplete.
    """


def start(arguments: list[str] | None = None) -> None:
    """`main`, for a process that does nothing else."""
    if sys.getfilesystemencoding() != "utf-8":
        # Git and every report hold names as UTF-8, and Python can be told so only as it starts.
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})
    # Nearly all that a run allocates lasts until its end, so frequent collections would find little.
    gc.set_threshold(200_000, 20, 100)
    try:
        main(arguments, prog_name="promptci")
    finally:
        gc.freeze()  # Or the exiting interpreter would walk it all once more.
