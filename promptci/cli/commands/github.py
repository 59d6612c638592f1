import os

import click


@click.command("github", short_help="Run as the GitHub Action.")
def command() -> int:
    """Run as the GitHub Action, driven by the INPUT_* and GITHUB_* variables.

    The container runs this when it is given no arguments. docs/action.md lists the inputs.

    \b
    Example, in a `run:` step:
      INPUT_BUDGET_TOKENS=100000 promptci github
    """
    from promptci.action.dispatch import run_action

    return run_action(os.environ)
