"""A skill's `evals/evals.json`. The `SKILL.md` above it is the system prompt, and a judge grades the expectations."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from promptci.suites.description import Description, Prompt, Settings, Test, ToolWithResult, Written
from promptci.suites.files import Files
from promptci.suites.origins import Line
from promptci.suites.problem_log import ProblemLog
from promptci.suites.templates import literal
from promptci.support.problems import Invalid
from promptci.support.tree import Tree, decode_text

_EVALS, _SKILL = "evals/evals.json", "SKILL.md"
_MAX_TOKENS = 8192
_ALWAYS_READABLE = ("references/", "reference/", "assets/")
_NEVER_READABLE = ("evals/", "scripts/")
"""The first holds the answers that are expected. A change to the second cannot be tested."""
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_LABELS = ("id", "name", "kind", "type", "category", "weight", "severity")
_NO_SCRIPTS = (
    "Here you cannot run commands or write files. Do the task in your answer, "
    "and give the content of any file that you would have written."
)
_NOTICE = (
    "Skills are tested as prompts: the model could read their reference files, "
    "but scripts were not run and no file was written."
)


def owns(tree: Tree, path: str) -> bool:
    return path.endswith(_EVALS) and evals_for(tree, skill := path.removesuffix(_EVALS) + _SKILL) != skill


def evals_for(tree: Tree, path: str) -> str:
    """Naming a `SKILL.md` means its evals. Any other path stays as it is."""
    folder, name = posixpath.split(path)
    evals = posixpath.join(folder, _EVALS)
    return evals if name == _SKILL and path in tree.paths and evals in tree.paths else path


def read(path: str, files: Files, log: ProblemLog) -> Description:
    folder, origin = path.removesuffix(_EVALS), Line(path, 1)
    data = files.data(path)
    evals = data.get("evals") if isinstance(data, dict) else data
    if not isinstance(evals, list) or not evals:
        raise Invalid("this file has no `evals`", "list them, each with a `prompt` and `expectations`")
    skill = files.template(folder + _SKILL)
    references = dict(_references(folder, skill, files))
    log.notice(_NOTICE)
    settings = Settings(
        system=Written(literal(f"{skill}\n\n{_NO_SCRIPTS}"), origin, folder + _SKILL, skill),
        tools=_reading_tool(references, origin) if references else None,
        max_tokens=Written(_MAX_TOKENS, origin),
    )
    lines = [number for number, line in enumerate(files.text(path).split("\n"), 1) if re.search(r'"prompt"\s*:', line)]
    tests = []
    for index, (name, entry) in enumerate(zip(_names(evals), evals, strict=True)):
        place = Line(path, lines[index] if len(lines) == len(evals) else 1)
        with log.catching(place):
            tests += _test(name, entry, place, {_SKILL, *references}, files)
    return Description(origin=origin, settings=settings, tests=tests, syntax="jinja")


def _references(folder: str, skill: str, files: Files) -> Iterator[tuple[str, Written[str]]]:
    """A skill may share its folder with a whole project, so only its usual folders and the files it names count."""
    for path in files.matching(f"{folder}**"):
        name = path.removeprefix(folder)
        is_named = name in skill or (name.endswith(".md") and "/" in name and f"{posixpath.dirname(name)}/" in skill)
        if (is_named or name.startswith(_ALWAYS_READABLE)) and not name.startswith((_SKILL, ".", *_NEVER_READABLE)):
            with suppress(Invalid):  # It is not text.
                yield name, Written(decode_text(path, files.read_bytes(path)), Line(path, 1), path)


def _reading_tool(references: dict[str, Written[str]], origin: Line) -> Written[tuple[ToolWithResult, ...]]:
    parameters = {
        "type": "object",
        "properties": {"path": {"type": "string", "enum": list(references)}},
        "required": ["path"],
    }
    tool = ToolWithResult("read_file", "Read one of the skill's files.", parameters, files=references)
    return Written((tool,), origin, text="\n".join(references))


def _names(evals: list[Any]) -> list[str]:
    """An eval's own name, unless another has it too."""
    entries = [entry if isinstance(entry, dict) else {} for entry in evals]
    given = [str(entry.get("name") or entry.get("eval_name") or "") for entry in entries]
    ids = [str(entry.get("id", number)) for number, entry in enumerate(entries, 1)]
    uses = Counter(given)
    return [
        name if name and uses[name] == 1 else f"eval {key}" if key.isdigit() else key
        for name, key in zip(given, ids, strict=True)
    ]


def _test(name: str, entry: Any, origin: Line, known: set[str], files: Files) -> list[Test]:
    """Empty for an eval that only a script could do. `known` are the files that the model has already."""
    if not isinstance(entry, dict) or not isinstance(prompt := entry.get("prompt"), str) or not prompt.strip():
        raise Invalid(f"`{name}` has no `prompt`", "add the request that a user would type")
    expected = [*_listed(entry, "expectations"), *_listed(entry, "assertions")] or _listed(entry, "expected_output")
    if not expected:
        raise Invalid(f"`{name}` expects nothing", "add `expectations`: statements about a good answer")
    images, folder = [], origin.path.removesuffix(_EVALS)
    for written in _listed(entry, "files"):
        if not isinstance(written, str):
            raise Invalid(f"the `files` of `{name}` are not paths", "list each file's path from the skill's folder")
        for path in [] if written in known else _input_files(folder, written, files):
            if path.lower().endswith(_IMAGES):
                images.append(literal(posixpath.relpath(path, posixpath.dirname(origin.path))))
                continue
            content = files.read_bytes(path)
            try:
                prompt += f'\n\n<file path="{path.removeprefix(folder)}">\n{decode_text(path, content)}\n</file>'
            except Invalid:
                files.notice(f"Not tested: `{name}` in {origin.path}, as only a script could open {path}.")
                return []
    # The judge is not shown the skill: an edit must not be able to talk it round, and each check would pay for it.
    checks = [{"llm_judge": literal(_statement(each)), "question": literal(prompt)} for each in expected]
    settings = Settings(target=Prompt(Written(literal(prompt), origin, text=prompt)), images=images or None)
    reason = str(entry.get("known_failure") or "") or None
    graded = [Written(check, origin) for check in checks]
    return [Test(name=name, origin=origin, settings=settings, checks=graded, known_failure=reason)]


def _listed(entry: dict[str, Any], key: str) -> list[Any]:
    value = entry.get(key) or []
    return value if isinstance(value, list) else [value]


def _input_files(folder: str, written: str, files: Files) -> list[str]:
    """A file or a folder, from the skill's folder or from `evals/`."""
    present = files.matching(f"{folder}**")
    for path in (posixpath.normpath(folder + written), files.beside(written)):
        if found := [each for each in present if each == path or each.startswith(f"{path}/")]:
            return found
    return [posixpath.normpath(folder + written)]


def _statement(expected: Any) -> str:
    """Teams write expectations as objects of many shapes. One that is more than a labelled sentence is shown whole."""
    if not isinstance(expected, dict):
        return str(expected)
    match [(key, value) for key, value in expected.items() if key not in _LABELS]:
        case [("text" | "description" | "statement" | "assertion" | "criterion" | "check", str(text))]:
            return text
    return f"The answer passes this check: {json.dumps(expected, ensure_ascii=False)}"
