"""A config with one prompt, one hosted model and inline tests."""

import re
from typing import Any

from promptci.suites.description import Description, Prompt, Settings, Test, Written
from promptci.suites.files import Files
from promptci.suites.names import default_names
from promptci.suites.origins import InvalidAt, Key
from promptci.suites.problem_log import ProblemLog
from promptci.suites.promptfoo_checks import as_check
from promptci.support.yaml_reader import Document


def describe(path: str, files: Files, log: ProblemLog) -> Description:
    origin = Key(Document(path, files.read_text(path)))
    data = _only(origin.document.data, origin, "description", "prompts", "providers", "tests")
    match data:
        case {"prompts": [str(prompt)], "providers": [str(provider)], "tests": list(tests)} if model := re.fullmatch(
            r"(openai|anthropic):(?:chat:|messages:)?([^:]+)", provider
        ):
            pass
        case _:
            raise InvalidAt(origin, "only one prompt, one hosted model and inline tests are read", "write a suite")
    file = files.beside(prompt.removeprefix("file://")) if prompt.startswith("file://") else None
    text = files.text(file).strip() if file else prompt
    if (file and not file.endswith(".txt")) or re.search(r"^---$|\A[\[{-](?!\{)", text, re.M):
        raise InvalidAt(origin.under("prompts"), "only a prompt of plain text is read", "write a suite")
    found = []
    for index, (test, name) in enumerate(zip(tests, default_names(tests), strict=True)):
        at = origin.under("tests", index)
        checks = [
            Written(as_check(_only(check, at.under("assert", n), "type", "value")), at.under("assert", n))
            for n, check in enumerate(_only(test, at, "description", "vars", "assert").get("assert", ()))
        ]
        found.append(Test(name=test.get("description") or name, origin=at, vars=test.get("vars"), checks=checks))
    settings = Settings(
        target=Prompt(Written(text, origin.under("prompts", 0), file)),
        models=Written([f"{model[1]}/{model[2]}"], origin.under("providers")),
    )
    return Description(origin=origin, settings=settings, tests=found, syntax="jinja")


def _only(data: Any, origin: Key, *keys: str) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise InvalidAt(origin, "this is not a mapping", "write it out in place")
    if key := next((key for key in data if key not in keys), None):
        raise InvalidAt(origin.under(key), f"promptfoo's `{key}` is not supported", "write a suite")
    return data
