"""Any text reaches the model unchanged, and no suite file gives a traceback."""

import csv
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from promptci.checks.registry import all_checks
from promptci.suites.config import ConfigFile, load_config
from promptci.suites.jinja import Jinja
from promptci.suites.project import load_project
from promptci.suites.providers import ProviderEntry
from promptci.suites.schema import SuiteFile, ToolEntry
from promptci.suites.schema import TestEntry as Entry
from promptci.suites.suite import Overrides
from promptci.suites.templates import Templates
from promptci.suites.turns import ROLES, MessageEntry
from promptci.support.problems import Invalid
from promptci.support.trees import FolderTree
from promptci.workspace.workspace import Workspace
from tests.suites.author import DEFAULTS, PNG, SUITE
from tests.suites.everything import EVERYTHING

AWKWARD = [
    "{{ q }}",
    "{{",
    "}}",
    "{%",
    "%}",
    "{#",
    "\n",
    '"',
    "'",
    ",",
    ";",
    "\t",
    " ",
    "no",
    "007",
    "1.10",
    "null",
    "\\",
]
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=5).map("".join)


def as_csv(texts, delimiter):
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([("id", "q"), *enumerate(texts)])
    return content.getvalue()


@pytest.mark.parametrize("prompt", ["<{{ q }}>", "{% if true %}<{{ q }}>{% endif %}"])
@settings(max_examples=8)
@given(texts=st.lists(TEXT, min_size=12, max_size=12))
def test_any_text_in_a_var_or_a_cell_reaches_the_model_unchanged(author, prompt, texts):
    # In a CSV file, a carriage return is a line break, and a NUL marks another encoding.
    cells = [text.replace("\r", "").replace("\0", "") for text in texts]
    files = {
        "a.csv": as_csv(cells, ","),
        "b.csv": as_csv(cells, ";"),
        "c.tsv": as_csv(cells, "\t"),
        "d.jsonl": "".join(json.dumps({"q": text}, ensure_ascii=False) + "\n" for text in texts),
    }
    for name, content in files.items():
        author.repo.write(name, content.encode())
    author.write(prompt=prompt, tests_file=list(files), tests=[{"vars": {"q": text}} for text in texts])
    cases = author.run().record["cases"]
    expected = texts + cells * 3 + texts
    assert [case["vars"]["q"] for case in cases] == expected
    assert {call.prompt for call in author.provider.calls} == {f"<{text}>" for text in expected}


TAGS = ["{{ q }}", "{{n}}", "{{ gone }}", "{{ true }}", "{{ a-b }}", "{{ q-r }}", "{{- q }}", "{{ q -}}", "{{ '}}' }}"]


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*TAGS, "{", "}", "%", "#", "a", " ", "\n", "\r"])), TEXT)
def test_the_short_cut_for_plain_names_agrees_with_jinja(pieces, value):
    def outcome(compile_text):
        try:
            return compile_text("".join(pieces), SUITE)({"q": value, "n": [1.5, None], "a-b": "x"})
        except Invalid as fault:
            return fault.message

    assert outcome(Templates(SUITE, str).compile) == outcome(Jinja(SUITE, str, print).compile_text)


MODELS = (SuiteFile, Entry, MessageEntry, ToolEntry, ConfigFile, ProviderEntry)
# A `prompt_function` would start a process for each example.
KEYS = {field.alias or name for model in MODELS for name, field in model.model_fields.items()} - {"prompt_function"}
WORDS = st.sampled_from(sorted({*KEYS, *ROLES, *all_checks(), "value", "from_var", "dot.png", "rows.csv", "ollama/m"}))
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | TEXT | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
VALID = json.dumps(DEFAULTS | EVERYTHING | {"tests_file": "rows.csv", "params": {"seed": 1}, "vars": {"v": 1}})


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


@pytest.fixture
def load(tmp_path):
    (tmp_path / "dot.png").write_bytes(PNG)
    (tmp_path / SUITE).touch()
    (tmp_path / "rows.csv").touch()
    tree = FolderTree(tmp_path)

    def read(suite, rows="q\nhi\n"):
        (tmp_path / SUITE).write_text(suite, encoding="utf-8")
        (tmp_path / "rows.csv").write_text(rows, encoding="utf-8")
        project = load_project([SUITE], Workspace(tree, {}, 5), load_config(tree, {}), Overrides())
        assert project.cases or project.problems[SUITE]
        assert all(problem.place and problem.message for problem in project.problems.get(SUITE, ()))
        return project

    assert len(read(VALID).cases) == 2
    return read


@settings(max_examples=300)
@given(st.data())
def test_no_value_under_any_key_gives_a_traceback(load, data):
    suite = json.loads(VALID)
    place = data.draw(st.sampled_from([suite] * 10 + list(containers(suite))))
    if isinstance(place, list):
        place.append(data.draw(DATA))
    else:
        place[data.draw(st.sampled_from(list(place)) | WORDS)] = data.draw(DATA)
    load(yaml.dump(suite, Dumper=yaml.CSafeDumper))


@settings(max_examples=200)
@given(
    st.integers(0, 1200),
    st.integers(0, 8),
    st.sampled_from(["&a ", "*a", "<<: ", "- ", ": ", "? ", "!", "["]) | TEXT,
    TEXT,
)
def test_no_damage_to_a_file_gives_a_traceback(load, position, cut, inserted, rows):
    text = yaml.dump(json.loads(VALID), Dumper=yaml.CSafeDumper)
    load(text[:position] + inserted + text[position + cut :], rows="q\n" + rows)
