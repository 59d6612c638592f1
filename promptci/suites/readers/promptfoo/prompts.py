"""A config's prompts: found, filled in for a test, and read as a provider reads them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import yaml

from promptci.suites.description import Written
from promptci.suites.origins import blamed_on
from promptci.suites.readers.promptfoo.code import call_now, in_file
from promptci.suites.readers.promptfoo.nodes import DATA_FILES, Loader, Node, code_file
from promptci.suites.readers.promptfoo.nunjucks import is_left_open, render, render_data
from promptci.suites.rendering import TooLong
from promptci.suites.turns import diff_text
from promptci.support.limits import MAX_RENDERED_CHARACTERS
from promptci.support.problems import Invalid, UsageError
from promptci.support.values import typed
from promptci.support.yaml_reader import Document
from promptci.workspace.javascript import as_string, parse, stringify

_PATH = re.compile(r"file://.*|[^\n{]*\.(txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s|sh|rb)(:[\w.]+)?")
_LOOKS_LIKE_JSON = re.compile(r'\{.*\}|\[\s*(["{[\d-]|true|false|null).*\]', re.S)
_REFERENCE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_ROUNDS = 5


class Prompt:
    def __init__(self, raw: str, label: str, node: Node, loader: Loader, config: Node, file: str | None = None) -> None:
        """`label` tells it from the config's other prompts, and stays the same when it is edited."""
        self.raw, self.label, self.id, self.config = raw, label, node.text.removeprefix("file://"), config
        self._node, self._loader, self._file = node, loader, file
        self._function = in_file(node, loader, "", "output") if file and code_file(file) else None

    @cached_property
    def template(self) -> Written[str]:
        """For the diff, in which a conversation shows as its turns and not as one line of JSON."""
        shown = None
        with suppress(ValueError, AttributeError, TypeError):
            shown = diff_text(parse(self.raw))
        return Written(self.raw, self._node.origin, self._file, shown or None)

    def render(self, written: dict[str, Any], prefix: str, suffix: str, provider: Any) -> tuple[str, dict[str, Any]]:
        """The text, and the variables as checks see them. Raises `Invalid`."""
        raw = prefix + self.raw + suffix
        if self._function:
            made = call_now(self._function, self._node, self._loader, {"vars": written, "provider": provider})
            if isinstance(made, dict) and made.get("config"):
                raise self._node.unsupported("a prompt function that returns a `config`", "move it to the provider")
            made = made.get("prompt", made) if isinstance(made, dict) else made
            raw = made if isinstance(made, str) else stringify(made)
        variables = _resolved(written)
        return self._filled(raw, variables), variables

    def _filled(self, raw: str, variables: dict[str, Any]) -> str:
        with blamed_on(self._node.origin):
            if raw.lstrip().startswith(("[", "{", '"')):
                with suppress(ValueError):
                    return json.dumps(render_data(parse(raw), variables, self._unset), indent=2, ensure_ascii=False)
            if is_left_open(raw):
                self._loader.notice(self._node, "A line of this prompt leaves a tag open, so nothing is filled in.")
                return raw
            return render(raw, {name: _rendered(value, variables) for name, value in variables.items()}, self._unset)

    def _unset(self, name: str) -> None:
        self._loader.notice(self._node, f"A test does not set `{name}`, so the prompt has nothing in its place.")


def _rendered(value: Any, variables: dict[str, Any]) -> Any:
    """A variable is a template too, unless it names one that is not set."""
    if not isinstance(value, str) or "{" not in value or is_left_open(value):
        return value
    names = re.findall(r"\{\{\s*([A-Za-z_]\w*)", value)
    return render(value, variables) if all(name in variables or name == "env" for name in names) else value


def _resolved(variables: dict[str, Any]) -> dict[str, Any]:
    """With one final line break off each text, and variables that name each other filled in."""
    found = {name: value.removesuffix("\n") if isinstance(value, str) else value for name, value in variables.items()}
    for name in [name for name, value in found.items() if isinstance(value, str) and "{{" in value] * _ROUNDS:
        if (other := _REFERENCE.search(found[name])) and other[1] in found:
            found[name] = found[name].replace(other[0], as_string(found[other[1]]), 1)
            if len(found[name]) > MAX_RENDERED_CHARACTERS:
                raise TooLong
    return found


def read_prompts(node: Node, loader: Loader) -> list[Prompt]:
    entries = list(node.items()) or [Node("{{prompt}}", node.origin)]
    if isinstance(node.value, dict):
        entries = [Node({"raw": path, "label": label}, node[path].origin) for path, label in node.value.items()]
    return [prompt for number, entry in enumerate(entries, 1) for prompt in _prompts(entry, number, loader)]


def _prompts(entry: Node, number: int, loader: Loader) -> Iterator[Prompt]:
    node, label, config = entry, None, Node(None, entry.origin)
    if isinstance(entry.value, dict):
        if not (node := entry["raw"] or entry["id"]):
            raise entry.fault("this prompt has no `raw` or `id`", "put a conversation in a JSON file, and name that")
        loader.check_keys(entry, ("id", "raw", "label", "config", "display"), ("function",))
        label, config = entry["label"].value or (entry["raw"] and entry["id"].value), loader.with_files(entry["config"])
    if re.match(r"exec:|(portkey|langfuse|helicone)://", node.text):
        raise node.unsupported("a prompt that a program or a service gives", "commit the prompt as a file")
    if not _PATH.fullmatch(node.text) and not re.fullmatch(r"[^\s{]*/\*[^\s{]*", node.text):
        yield Prompt(node.text, str(label or f"prompt {number}"), node, loader, config)
        return
    code = code_file(node.text)
    if code and code[1] == "py" and not code[2]:
        raise node.unsupported("a Python prompt that is a whole script", "make it a function: `file.py:name`")
    paths = loader.paths(Node(code[0], node.origin) if code else node)
    for path in paths:
        with blamed_on(node.origin):
            texts = [loader.files.text(path)] if code else _texts_in(path, node, loader)
        name = str(label) if label and len(paths) == 1 else path + (f":{code[2]}" if code and code[2] else "")
        for part, text in enumerate(texts, 1):
            yield Prompt(text, f"{name}: {part}" if texts[1:] else name, node, loader, config, path)


def _texts_in(path: str, node: Node, loader: Loader) -> list[str]:
    text = loader.files.text(path)
    if not text.strip():
        raise Invalid(f"the prompt in `{path}` is empty", "write the message to send")
    if path.endswith(".txt"):
        return list(filter(None, map(str.strip, re.split(r"^[^\S\n]*---[^\S\n]*$", text, flags=re.M))))
    if path.endswith((".md", ".j2")):
        return [text]
    if not path.endswith(DATA_FILES):
        raise node.unsupported(f"`{path}` as a prompt", "save it as .txt, .md, .j2, .json or .yaml")
    try:
        data = parse(text) if path.endswith(".json") else loader.data(path)
    except ValueError:
        return [text]  # It may be JSON once it is rendered.
    except UsageError:
        try:
            yaml.load(text, yaml.CBaseLoader)
        except yaml.YAMLError:
            return [text]
        raise
    return [stringify(loader.with_files(Node(data, node.origin)).value)]


def turns_of(text: str, style: str) -> list[Any]:
    """`style` is the provider's: a protocol's name, or `text` for one that takes no conversation. Raises `Invalid`."""
    start, data = text.strip(), None
    if style == "chat" and start.startswith("- role:"):
        return list(typed(Document("the rendered prompt", text).data))
    if style != "text" and start.startswith("["):
        with suppress(ValueError):
            data = parse(text)
    if isinstance(data, list):
        return data
    if style == "chat" and _LOOKS_LIKE_JSON.fullmatch(start):
        raise Invalid("this prompt looks like JSON, but is no list of messages", "in JSON, write `{{ name | dump }}`")
    return _turns_by_line(text) if style == "messages" else [{"role": "user", "content": text}]


def _turns_by_line(text: str) -> list[Any]:
    """For Anthropic, promptfoo drops blank lines and indentation, and a line such as `user: ...` starts a turn."""
    system, turns = [], []
    for line in filter(None, map(str.strip, text.split("\n"))):
        role, colon, rest = line.partition(":")
        if colon and role == "system":
            system = [{"role": role, "content": rest.strip()}]
        elif colon and role in ("user", "assistant"):
            turns.append({"role": role, "content": rest.strip()})
        elif turns:
            turns[-1]["content"] += f"\n{line}"
        else:
            turns.append({"role": "user", "content": line})
    return system + turns
