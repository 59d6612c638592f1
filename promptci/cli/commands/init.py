import click


@click.command("init", short_help="Set the repo up, for the tests and prompts that it has.")
@click.option(
    "--model", metavar="MODEL", help="For suites that name none.  [default: your code's, or one for your keys]"
)
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds promptci's action.")
def command(model: str | None, action: str | None) -> None:
    """Find the repo's tests and prompts, and write a configuration and a GitHub workflow. Overwrites nothing.

    \b
    Examples:
      promptci init
      promptci init --model ollama/llama3.2 --action my-org/promptci@v1
    """
    from promptci.app.options import Options
    from promptci.app.repository import open_local_repo
    from promptci.app.starter import start_project
    from promptci.reports.text import for_log

    with open_local_repo(Options()) as repo:
        for line in start_project(repo, model, action):
            click.echo(for_log(line))
