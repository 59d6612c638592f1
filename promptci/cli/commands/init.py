import click


@click.command("init")
@click.option("--model", metavar="MODEL", help="The starter suite's model.  [default: one that your keys can call]")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds promptci's action.")
def command(model: str | None, action: str | None) -> None:
    """Write a starter suite and a GitHub workflow. Overwrites nothing.

    \b
    Examples:
      promptci init
      promptci init --model ollama/llama3.2 --action my-org/promptci@v1
    """
    from promptci.app.options import Options
    from promptci.app.repository import open_local_repo
    from promptci.app.starter import start_project

    with open_local_repo(Options()) as repo:
        for line in start_project(repo, model, action):
            click.echo(line)
