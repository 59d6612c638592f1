"""Which environment variables the user's code may see."""

import re
from collections.abc import Callable, Iterable, Mapping

from promptci.core.request import Endpoint
from promptci.providers.hosts import is_from_table
from promptci.support.secret_names import SHORTEST_SECRET, is_secret

_OUR_KEYS = re.compile(r"ANTHROPIC_|OPENAI_|AZURE_OPENAI_|GITHUB_|GH_|INPUT_|ACTIONS_")
_CLOUD_KEYS = {"bedrock": "AWS_", "vertex": "GOOGLE_"}
# Never passed on. Headers and URLs may hold a key, and GitHub's files would let a program forge the step's results.
_NEVER = re.compile(
    r"INPUT_GITHUB.TOKEN|(ANTHROPIC|OPENAI)_(CUSTOM_HEADERS|BASE_URL|API_BASE)|GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY)"
)


def without_secrets(environ: Mapping[str, str], endpoints: Iterable[Endpoint]) -> dict[str, str]:
    """For scorers and prompt functions: no secret of any kind."""
    named = {name for endpoint in endpoints for name in endpoint.secret_variables}
    return _without(environ, lambda name: name in named or is_secret(name, environ[name]))


def without_our_keys(environ: Mapping[str, str], endpoints: Iterable[Endpoint]) -> dict[str, str]:
    """For programs: no provider's key and no GitHub token. Other secrets, such as a database's password, stay."""
    # A program may well call one of these itself, with the key that its maker's SDK reads.
    endpoints = [endpoint for endpoint in endpoints if not is_from_table(endpoint)]
    named = {name for endpoint in endpoints for name in endpoint.secret_variables}
    clouds = tuple(_CLOUD_KEYS[endpoint.client] for endpoint in endpoints if endpoint.client in _CLOUD_KEYS)

    def is_ours(name: str) -> bool:
        for_us = bool(_OUR_KEYS.match(name)) or name.startswith(clouds)
        return name in named or (for_us and is_secret(name, environ[name]))

    return _without(environ, is_ours)


def _without(environ: Mapping[str, str], is_hidden: Callable[[str], bool]) -> dict[str, str]:
    """Drops the hidden variables, and any other variable whose value contains one of theirs."""
    secrets = [value.strip() for name, value in environ.items() if is_hidden(name)]
    secrets = [secret for secret in secrets if len(secret) >= SHORTEST_SECRET]
    return {
        name: value
        for name, value in environ.items()
        if not (is_hidden(name) or _NEVER.fullmatch(name) or any(secret in value for secret in secrets))
    }
