"""A config's tests: from its files, merged with its defaults, and multiplied by their lists."""

import csv
import functools
import io
import itertools
import math
import posixpath
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Source
from promptci.suites.names import default_names
from promptci.suites.origins import Line, blamed_on
from promptci.suites.promptfoo_checks import assertion_in_cell
from promptci.suites.readers.promptfoo.code import call_now, in_file, transform_code
from promptci.suites.readers.promptfoo.nodes import DATA_FILES, Loader, Node, code_file
from promptci.support.limits import MAX_CASES, MAX_FILE_BYTES
from promptci.support.values import read_scalar, typed
from promptci.workspace.javascript import parse, stringify

_KEYS = ("description", "threshold", "provider", "providers", "prompts", "vars", "assert", "options", "metadata")
_REFUSED = ("assertScoringFunction", "providerOutput", "$ref")
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Row(Struct):
    """One test, with all that it inherits."""

    node: Node
    keys: dict[str, Node]
    vars: dict[str, Any]
    asserts: list[Node]
    options: dict[str, Node]
    metadata: dict[str, Any]
    name: str = ""

    def __getitem__(self, key: str) -> Node:
        return self.keys.get(key, Node(None, self.node.origin))


def read_rows(config: Node, loader: Loader) -> list[Row]:
    default = config["defaultTest"]
    if isinstance(default.value, str):
        default = next(_tests_in(default, loader), Node(None, default.origin))
    tests = [[test] for test in _tests(config["tests"], loader)]
    for scenario in _tests(config["scenarios"], loader):
        inner = list(_tests(scenario["tests"], loader)) or [Node({}, scenario.origin)]
        tests += [[data, test] for data in _tests(scenario["config"], loader) for test in inner]
    if not tests and (config["tests"] or not default or config["redteam"]):
        hint = "write them with `promptfoo redteam generate`" if config["redteam"] else "add some under `tests:`"
        raise config["tests"].fault("this config has no tests", hint)
    rows: list[Row] = []
    inherited = _laid_over(Row(default, {}, {}, [], {}, {}), default, loader)
    inherited.keys.pop("description", None)
    for layers in tests or [[Node({}, default.origin)]]:
        row = functools.reduce(lambda under, layer: _laid_over(under, layer, loader), layers, inherited)
        rows += _multiplied(_finished(row, loader), loader, MAX_CASES - len(rows))
    described = [" ".join(str(row["description"].value or "").split()) for row in rows]
    shared = Counter(described)
    identities = [
        {"name": text if shared[text] == 1 else None, "vars": row.vars, "text": text}
        | {"assert": [node.value for node in row.asserts]}
        for row, text in zip(rows, described, strict=True)
    ]
    for row, text, made_up in zip(rows, described, default_names(identities), strict=True):
        row.name = f"{text} {made_up}".strip()
    return rows


def _tests(node: Node, loader: Loader) -> Iterator[Node]:
    for entry in node.items():
        if isinstance(entry.value, str):
            yield from _tests_in(entry, loader)
        elif "path" in entry.mapping:
            yield from _tests_in(entry["path"], loader, *filter(None, [loader.with_files(entry["config"]).value]))
        else:
            yield entry


def _tests_in(node: Node, loader: Loader, *arguments: Any) -> Iterator[Node]:
    if code_file(node.text):
        code = in_file(node, loader, "generate_tests", "output")
        made = call_now(code, node, loader, *(arguments or [None] * (code.language == "javascript")))
        yield from Node(made, node.origin).items()
        return
    for path in loader.paths(node):
        if not path.endswith((*DATA_FILES, ".jsonl", ".csv")):
            raise node.unsupported(f"`{path}` as a file of tests", "save it as CSV, YAML, JSON or JSON Lines")
        with blamed_on(node.origin):
            text = loader.files.text(path)
            found = loader.document(path).items() if path.endswith(DATA_FILES) else _json_lines(path, text)
        yield from _csv_rows(path, text) if path.endswith(".csv") else map(loader.with_files, found)


def _json_lines(path: str, text: str) -> Iterator[Node]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            yield from [Node(parse(line), Line(path, number))] if line.strip() else []
        except ValueError:
            raise Node(None, Line(path, number)).fault("this line is not JSON", "correct it") from None


def _csv_rows(path: str, text: str) -> Iterator[Node]:
    """Not our own reader of tables, which would rename the columns and guess at the delimiter."""
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader(io.StringIO(text))
    header = [name.strip() for name in next(reader, [])]
    line = reader.line_num + 1
    for cells in reader:
        test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
        node, line = Node(test, Line(path, line)), reader.line_num + 1
        if cells and len(cells) != len(header):
            raise node.fault(f"this row has {len(cells)} cells, and the header {len(header)}", "check its quotes")
        for name, cell in zip(header, cells, strict=False):
            if name.startswith("__expected"):
                test["assert"] += [assertion_in_cell(cell.strip())] if cell.strip() else []
            elif name in ("__prefix", "__suffix"):
                test["options"][name[2:]] = cell
            elif name in ("__description", "__providerOutput", "__threshold"):
                test[name[2:]] = typed(read_scalar(cell.strip())) if name == "__threshold" else cell
            elif name.startswith("__metadata:"):
                test["metadata"][name.partition(":")[2]] = cell
            elif name.startswith("__config:"):
                raise node.unsupported(f"the column `{name}`", "write the threshold in the cell: `similar(0.8): text`")
            elif name != "__metric":
                test["vars"][name] = cell
        yield from [node] if cells else []


def _laid_over(under: Row, layer: Node, loader: Loader) -> Row:
    """The first layer is `defaultTest`, and the last the test itself."""
    own = {key: layer[key] for key, value in layer.mapping.items() if value is not None}
    loader.check_keys(layer, _KEYS, _REFUSED)
    row = Row(layer, under.keys | own, dict(under.vars), list(under.asserts), under.options, under.metadata)
    if options := own.get("options"):
        row.options = under.options | {key: options[key] for key in options.mapping}
        row.asserts = [] if options["disableDefaultAsserts"] else row.asserts
    if metadata := own.get("metadata"):
        row.metadata = under.metadata | metadata.mapping
    for entry in own["vars"].items() if "vars" in own else ():
        if not isinstance(entry.value, str):
            row.vars |= entry.mapping
            continue
        if entry.text.startswith("file://"):
            raise entry.fault("promptfoo reads no variables from this path", "remove `file://`")
        with blamed_on(entry.origin):
            for path in loader.paths(entry, entry.origin.path):
                row.vars |= Node(loader.data(path), entry.origin).mapping
    for entry in own["assert"].items() if "assert" in own else ():
        row.asserts += loader.with_files(entry).items() if isinstance(entry.value, str) else [entry]
    return row


def _finished(row: Row, loader: Loader) -> Row:
    if row.node.mapping and row.node.mapping.keys().isdisjoint(_KEYS):
        raise row.node.fault("this test has none of a test's keys", "put its variables under `vars:`")
    if "assert" in row.vars:
        raise row.node["vars"]["assert"].fault("`assert` is under `vars`", "line it up with `vars:`")
    if node := row.options.get("transformVars"):
        code = transform_code(node, loader)
        if code.language == "javascript":
            code = code._replace(text=f"var vars = output;\n{code.text}")
        row.vars |= Node(call_now(code, node, loader, row.vars, {"prompt": {}}), node.origin).mapping
    return row


def _multiplied(row: Row, loader: Loader, room: int) -> list[Row]:
    """A list of texts, or a glob, gives a test for each item."""
    choices = []
    for name, value in row.vars.items():
        if row.options.get("disableVarExpansion"):
            choices.append([value])
        elif isinstance(value, str) and value.startswith("file://") and "*" in value:
            folder = posixpath.dirname(loader.files.suite) or "."
            paths = loader.paths(Node(value, row.node.origin.under("vars", name)))
            choices.append([f"file://{posixpath.relpath(path, folder)}" for path in paths])
        else:
            choices.append(value if isinstance(value, list) and value and isinstance(value[0], str) else [value])
    if math.prod(map(len, choices)) > room:
        raise row.node.fault(f"this config has more than {MAX_CASES:,} tests", "split it into several")
    return [replace(row, vars=dict(zip(row.vars, values, strict=True))) for values in itertools.product(*choices)]


def with_files_read(row: Row, raw_prompt: str, loader: Loader) -> tuple[dict[str, Any], tuple[Source, ...]]:
    """The variables, and those that came from files as pieces of the prompt."""
    variables, sources = dict(row.vars), []
    for name, value in row.vars.items():
        if not isinstance(value, str) or not value.startswith(("file://", "package:")):
            continue
        node = Node(value, row.node.origin.under("vars", name))
        code = code_file(value)
        if value.startswith("package:") or value.endswith(".pdf") or (code and code[1] not in ("py", "rb", "go")):
            raise node.unsupported(f"`{value}` as a variable", "save its text in a file, and name that")
        if code and code[1] == "py":
            made = Node(
                call_now(in_file(node, loader, "get_var"), node, loader, name, raw_prompt, variables), node.origin
            )
            variables[name] = made["output"].text.strip()
            continue
        path = loader.paths(node)[0]
        with blamed_on(node.origin):
            if path.lower().endswith(_IMAGES):
                image = loader.files.image(path)
                variables[name] = f"data:{image.media_type};base64,{image.base64}"
                continue
            text = loader.files.text(path)
            variables[name] = stringify(loader.data(path)) if path.endswith((".yaml", ".yml")) else text.strip()
        sources.append(Source(f"variable {name}", path, 1, text))
    return variables, tuple(sources)
