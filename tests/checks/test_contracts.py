"""How a contract reads prompts and types."""

import json

import pytest

from promptci.checks.contracts.contract import check_contract
from promptci.support.problems import Invalid
from promptci.support.trees import FolderTree

LITERAL = 'from typing import Literal\nTone = Literal["calm", "urgent"]\n'


def contract(repo, prompt="TONE: one of: calm | urgent", source=LITERAL, type="schema.py:Tone"):
    repo.write("evals/prompt.txt", prompt.encode())
    repo.write(f"evals/{type.replace('#', ':').partition(':')[0]}", source.encode())
    entry = {"prompt_file": "prompt.txt", "label": "TONE", "type": type}
    return check_contract(entry, FolderTree(repo.root), "evals/a.promptci.yaml")


ENUM = {"enum": ["calm", "urgent"]}
TYPES = [
    ("schema.py:Tone", LITERAL),
    ("schema.py:Tone", 'import typing as t\nTone: t.TypeAlias = t.Optional[t.Literal["calm", "urgent"]]'),
    ("schema.py:Tone", 'from typing import Literal as L\ntype Tone = L["calm"] | L["urgent"] | None'),
    ("schema.py:Tone", 'A = Literal["calm"]\nTone = Annotated[Literal[A, "urgent"], "loud"]'),
    ("schema.py:Tone", 'TONES = ("calm", "urgent")\nTone = Literal[*TONES]'),
    ("schema.py:Tone", 'Tone = Literal["loud"]\nif True:\n    Tone = Literal["calm", "urgent"]'),
    ("schema.py:Tone", 'import enum\nclass Tone(str, enum.Enum):\n  "loud"\n  loud = "calm"\n  B = "urgent"'),
    ("schema.py:Tone", "from enum import *\nclass Tone(StrEnum):\n  CALM = auto()\n  URGENT = auto()\n  _x = 'loud'"),
    ("schema.py:Tone", 'C = "calm"\nclass Base(Enum): ...\nclass Tone(Base):\n  A = C\n  B = "urgent", "loud"'),
    ("schema.py:Tone", 'Tone = StrEnum("Tone", "CALM, URGENT")'),
    ("schema.py:Tone", 'Tone = Enum("Tone", {"loud": "calm", "B": "urgent"})'),
    ("schema.py:Tone", 'class E(Enum):\n A = "calm"\n B = "urgent"\n C = "loud"\nTone = Literal[E.A, E.B]'),
    ("schema.py:Brief.tone", LITERAL + 'class A(BaseModel):\n  tone: "list[Tone]" = []\nclass Brief(A): ...'),
    ("schema.py:Tone", "import not_installed\nraise SystemExit\n" + LITERAL),
    ("schema.json", json.dumps(ENUM)),
    ("schema.json:Tone", json.dumps({"$defs": {"Tone": ENUM}})),
    ("schema.json#/$defs/Tone", json.dumps({"$defs": {"Tone": ENUM}})),
    ("schema.json:tone", json.dumps({"properties": {"tone": {"items": {"$ref": "#/$defs/T"}}}, "$defs": {"T": ENUM}})),
    ("schema.json:tone", json.dumps({"properties": {"tone": {"anyOf": [ENUM, {"type": "null"}]}}})),
    ("api.yaml:Brief.tone", "components: {schemas: {Brief: {properties: {tone: {enum: [calm, urgent]}}}}}"),
]


@pytest.mark.parametrize(("type", "source"), TYPES)
def test_each_way_to_write_a_type_allows_its_values_and_no_others(repo, type, source):
    result = contract(repo, "Hello\nTONE: one of: calm | loud | urgent", source, type)

    assert (result.passed, result.path, result.line) == (False, "evals/prompt.txt", 2)
    assert result.message.startswith("TONE offers `loud`, which")


@pytest.mark.parametrize("line", ["from .kinds import Mood as Tone", "from evals import kinds\nTone = kinds.Mood"])
def test_a_type_is_followed_into_other_files_of_the_repo(repo, line):
    repo.write("evals/kinds.py", LITERAL.replace("Tone", "Mood"))

    assert contract(repo, source=line).passed


@pytest.mark.parametrize(
    "prompt",
    [
        "TONE: one of: calm|{}",
        "  - **TONE:** One of `calm` | `{}`.",
        '1. "TONE": <exactly one of: "calm" | "{}">,',
        "Reply with TONE: one of: calm (the default) | {}",
        "\ufeffTONE: one of: calm |\r\n   {}\r\nOther text",
        "TONE: one of: calm\n  | {}",
        "TONE: one of: calm | {}. Choose with care.",
        "TONE: one of: calm | {}  # the mood",
        "TONE: one of:\n  calm | {}",
        "TONE: one of: calm\nTONE: one of: {}",
        "SUB_TONE: one of: x\nOVERALL TONE: one of: y\nTONE: one of: {}",
    ],
)
def test_each_way_to_write_the_line(repo, prompt):
    assert contract(repo, prompt.format("urgent")).passed
    assert contract(repo, prompt.format("Urgent")).message.startswith("TONE offers `Urgent`, which")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"prompt": "TONES: one of: calm"}, "no line like `TONE: one of: a | b`; did you mean `TONES`?"),
        ({"prompt": "TONE: one of:\n\nText"}, "empty value"),
        ({"prompt": "TONE: one of: calm (usual), urgent"}, "separate the values with `|`"),
        ({"source": LITERAL.replace("Tone", "Tones")}, "no `Tone` in evals/schema.py; did you mean `Tones`?"),
        ({"source": "Tone = str"}, "`str` is not a `Literal`"),
        ({"source": "Tone = Tone"}, "in terms of itself"),
        ({"source": "Tone = ("}, "cannot parse"),
        ({"source": "from vendor import Tone"}, "outside the repository"),
        ({"source": "class Tone(Enum):\n  A = make()"}, "computed"),
        ({"source": "class Tone(Enum):\n  calm = auto()\n  urgent = auto()"}, "it allows `1`, `2`"),
        ({"source": "{", "type": "s.json"}, "invalid JSON"),
        ({"source": '{"type": "string"}', "type": "s.json"}, "no `enum`"),
        ({"source": '{"$ref": "#"}', "type": "s.json"}, "circle"),
        ({"source": '{"$ref": "other.json"}', "type": "s.json"}, "another file"),
        ({"source": "Tone = Literal['\\ud800']"}, "it allows `\\ud800`"),
        ({"source": f"Tone = Literal[0x{'f' * 5000}]"}, "cannot be read"),
    ],
)
def test_what_cannot_be_read_fails_and_says_why(repo, change, said):
    result = contract(repo, **change)

    assert not result.passed
    assert said in result.message


@pytest.mark.parametrize(
    ("change", "at"),
    [({"lable": "x"}, "lable"), ({"type": "Tone"}, "type"), ({"type": "s.py"}, "type"), ({}, "prompt_file")],
)
def test_a_malformed_entry_is_invalid(repo, change, at):
    with pytest.raises(Invalid) as caught:
        check_contract({"prompt_file": "p", "label": "A", "type": "s.py:A"} | change, FolderTree(repo.root), "a.yaml")

    assert caught.value.at == (at,)


def chain(link, first, last):
    return "\n".join([first, *(link.format(old=f"a{n}", new=f"a{n + 1}") for n in range(25)), last])


@pytest.mark.parametrize(
    ("type", "link", "first", "last"),
    [
        ("s.py:a25", "{new} = {old} | {old}", "a0 = Literal['calm']", ""),
        ("s.py:a25.tone", "class {new}({old}, {old}): pass", "class a0:\n  tone: Literal['calm']", ""),
        ("s.yaml#/a25", "{new}: {{anyOf: [$ref: '#/{old}', $ref: '#/{old}']}}", "a0: {const: calm}", ""),
        ("s.yaml", "{new}: &{new} [*{old}, *{old}]", "a0: &a0 [x]", "enum: [calm, *a25]"),
    ],
)
def test_a_type_that_doubles_at_each_step_is_read_once(repo, type, link, first, last):
    result = contract(repo, source=chain(link, first, last), type=type)

    assert result.message.endswith("it allows `calm`")
