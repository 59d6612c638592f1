import socket
from typing import Any

import click

from promptci.cli.flags import call_flags, selection_flags, split_flags
from promptci.support.problems import Invalid

TOKEN_VARIABLE = "PROMPTCI_SERVE_TOKEN"
_SECONDS_TO_STOP = 2


@click.command("serve", short_help="Run the suites on request, over HTTP.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="HOST",
    help=f"The address to listen on. Any but loopback needs {TOKEN_VARIABLE}.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    metavar="PORT",
    help="The port to listen on. 0 takes a free one.",
)
@selection_flags
@call_flags
def command(host: str, port: int, **flags: Any) -> None:
    """Run the suites on each `POST /run`, within one budget for the server's lifetime.

    \b
    Examples:
      promptci serve --budget-usd 5
      curl -X POST localhost:8000/run --json '{"model": "claude-haiku-5-5"}'
    """
    from promptci.app.environment import local_environment

    try:
        import uvicorn

        from promptci.cli.server import is_loopback, make_app
    except ImportError:
        raise Invalid("`serve` needs an extra", "in a clone of promptci, run `pip install '.[serve]'`") from None

    options, _ = split_flags(flags)
    environ = click.get_current_context().with_resource(local_environment(options.folder))
    token = environ.get(TOKEN_VARIABLE, "").strip() or None
    if token is None and not is_loopback(host):
        raise Invalid(f"anyone who reaches {host} could spend the budget", f"set {TOKEN_VARIABLE} to a long secret")
    app = make_app(options, environ, token)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Invalid(f"cannot listen on {host}:{port}: {error.strerror}", "choose another --host or --port") from None
    with listener:
        address = f"[{host}]" if ":" in host else host
        click.echo(f"Listening on http://{address}:{listener.getsockname()[1]}", err=True)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_SECONDS_TO_STOP)
        uvicorn.Server(config).run([listener])
