"""What the checks on calls, tools and traces all need to be sure of."""

import difflib
from collections.abc import Iterable

from promptci.checks.base import Setup
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.support.problems import Invalid
from promptci.targets.prompt import PromptTarget


def require_metered(sample: Sample) -> None:
    if sample.unmetered:
        message = "the program made no call through the gateway, so its calls are unknown"
        raise Unanswered("rejected", f"{message}; let it take its base URL from the environment")


def known_tools(setup: Setup) -> list[str]:
    """A program's are known only as it runs."""
    target = setup.subject.target
    return [tool.name for tool in target.prompt.tools] if isinstance(target, PromptTarget) else []


def require_known_tools(setup: Setup, names: Iterable[str]) -> None:
    """Catches typos: a negated check on a misspelt name would always pass."""
    tools = known_tools(setup)
    for name in names:
        if name not in tools and (near := difflib.get_close_matches(name, tools, 1, 0.8)):
            raise Invalid(f"no tool is named `{name}`", f"did you mean `{near[0]}`?")
