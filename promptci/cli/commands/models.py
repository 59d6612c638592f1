from pathlib import Path

import click

from promptci.app.options import Options


@click.command("models", short_help="List the models in use, and pin their aliases.")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--pin", is_flag=True, help="Rewrite each alias as the id that it stands for.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
def command(paths: tuple[Path, ...], pin: bool, as_json: bool) -> int:
    """List the models that the suites use: pinned or not, their prices and when they retire.

    Asks the provider where there is a key, and calls no model.

    \b
    Examples:
      promptci models
      promptci models --pin
    """
    import msgspec

    from promptci.app.models import list_models
    from promptci.app.repository import open_local_repo
    from promptci.cli.model_table import model_table

    options = Options(paths=paths)
    with open_local_repo(options) as repo:
        listing = list_models(repo, pin)
    click.echo(msgspec.json.encode(listing, enc_hook=str) if as_json else model_table(listing))
    return 0
