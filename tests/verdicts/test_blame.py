"""`promptci explain`: which edit broke a case."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.blame import WORLDS, measure
from promptci.core.request import Message, Prompt
from promptci.evaluation.blame.variants import MOST_EDITS, Variants
from promptci.providers.endpoints import built_in_endpoints, resolve_model
from promptci.providers.translate import build_request
from promptci.targets.prompt import PromptTarget
from tests.fakes.provider import http_error

TEST = "tests:\n  - name: refund\n    vars: {ticket: my refund}\n    assert: [contains: fine]\n"
SUITE = "model: claude-haiku-4-5\nmax_tokens: 50\nsystem_file: system.txt\nprompt: '{{ ticket }}'\n" + TEST
RULES = [f"Rule {word} is plain." for word in ["one", "two", "three", "four", "five", "six", "seven", "eight"]]


@pytest.fixture
def explain(repo, provider):
    """By default, the model answers badly whenever its request holds `BAD`."""
    provider.answer = lambda call: "wrong" if "BAD" in str(call.body) else "fine"

    def explain(before, after, *flags):
        for path, text in {"a.promptci.yaml": SUITE, "system.txt": "Help.", **before}.items():
            repo.write(path, text)
        repo.commit()
        for path, text in after.items():
            repo.write(path, text)
        return repo.promptci("explain", "refund", "--json", *flags)

    return explain


def eight_edits(*bad):
    edited = [rule.replace("plain", "BAD" if at in bad else "kind") for at, rule in enumerate(RULES, 1)]
    return {"system.txt": "\n".join(RULES)}, {"system.txt": "\n".join(edited)}


def blame(result):
    return result.cases["refund"]["blame"]


def places(result):
    return [f"{edit['path']}:{edit['line']}" for edit in blame(result).get("edits", ())]


def test_the_guilty_one_of_eight_neighbouring_edits_is_named(explain, repo, provider):
    result = explain(*eight_edits(6))

    assert (result.code, places(result)) == (1, ["system.txt:6"])
    assert "Caused by 1 of 8 edits · system.txt:6 · passed 3/3 with it taken back, 0/3 with only" in result.stderr
    assert "- Rule six is plain." in result.stderr
    assert result.record["spend"]["tokens"] == provider.billed_tokens
    calls = len(provider.calls)
    assert blame(repo.promptci("explain", "refund", "--json")) == blame(result)
    assert "blame" not in repo.compare().cases["refund"]
    assert len(provider.calls) == calls


def test_a_noisy_model_does_not_mislead_it(explain, provider):
    chance = random.Random(3)
    provider.answer = lambda call: "fine" if chance.random() < (0.15 if "BAD" in call.text else 0.9) else "wrong"

    assert places(explain(*eight_edits(3), "--concurrency", 1)) == ["system.txt:3"]


@pytest.mark.parametrize(
    ("least", "finding", "words"), [(2, "together", "2 of 8 edits together"), (1, "either", "each on its own")]
)
def test_two_edits(explain, provider, least, finding, words):
    provider.answer = lambda call: "wrong" if call.text.count("BAD") >= least else "fine"

    result = explain(*eight_edits(2, 7))

    assert (blame(result)["finding"], places(result)) == (finding, ["system.txt:2", "system.txt:7"])
    assert words in result.stderr


@pytest.mark.parametrize("least", [1, 3])
def test_three_edits_are_not_passed_off_as_fewer(explain, provider, least):
    provider.answer = lambda call: "wrong" if call.text.count("BAD") >= least else "fine"

    result = explain(*eight_edits(2, 4, 7))

    assert (result.code, places(result)) == (1, [])
    assert "Which of the 8 edits did it could not be told: no one or two" in result.stderr


def suite(keys):
    return {"a.promptci.yaml": f"model: claude-haiku-4-5\n{keys}\n{TEST}"}


ASK = "prompt: '{{ ticket }}'\n"
FUNCTION = "def build(v):\n    rules = [\n        'Be %s.',\n        'Stay %s.',\n    ]\n    return '\\n'.join(rules)\n"
PROMPTY = "---\nname: x\n---\nsystem:\nBe %s.\nStay %s.\n\nuser:\n{{ ticket }}\n"
WRITTEN = {
    "a removed line": (
        {"system.txt": "Top.\nGOOD rule here.\nMiddle.\nEnd."},
        {"system.txt": "New first line\nTop.\nMiddle.\nEnd."},
        "system.txt:3",
    ),
    "the second of two equal lines": (
        {"system.txt": "Top.\nMiddle.\nB\nEnd."},
        {"system.txt": "Top.\nAD\nMiddle.\nB\nAD\nEnd."},
        "system.txt:5",
    ),
    "a sentence of a long line": (
        {"system.txt": "Hi.\nBe calm. Be brief. Stay true. Sign off."},
        {"system.txt": "Hi.\nBe warm. Be brief. Stay BAD. Sign off. Smile."},
        "system.txt:2",
    ),
    "a new paragraph, saved on Windows": (
        {"system.txt": b"One.\r\n"},
        {"system.txt": b"One.\r\n\r\nTwo.\r\n\r\nBAD three.\r\n"},
        "system.txt:5",
    ),
    "a folded block in the suite": (
        suite(ASK + "system: >\n  Be calm.\n  Be brief.\n  Stay true."),
        suite(ASK + "system: >\n  Be warm.\n  Be brief.\n  Stay BAD."),
        "a.promptci.yaml:6",
    ),
    "a prompt file, beside a variable": (
        suite("prompt_file: p.txt") | {"p.txt": "Read.\n\nAnswer {{ ticket }} well."},
        {"p.txt": "Read it.\n\nAnswer {{ ticket }} BAD."},
        "p.txt:3",
    ),
    "an include": (
        {"system.txt": "Help.\n{% include 'tone.txt' %}", "tone.txt": "Smile.\nStay true."},
        {"system.txt": "Help out.\n{% include 'tone.txt' %}", "tone.txt": "Smile.\nStay BAD."},
        "tone.txt:2",
    ),
    "a setting": (
        suite(ASK + "system: Help.\nmax_tokens: 50\nparams:\n  stop_sequences: [END]"),
        suite(ASK + "system: Help out.\nmax_tokens: 60\nparams:\n  stop_sequences: [BAD]"),
        "a.promptci.yaml:6",
    ),
    "a tool": (
        suite(ASK + "tools:\n- name: a\n  description: Finds.\n- name: b\n  description: Sends."),
        suite(ASK + "tools:\n- name: a\n  description: Seeks.\n- name: b\n  description: Sends BAD."),
        "a.promptci.yaml:7",
    ),
    "added turns": (
        suite("messages:\n- user: '{{ ticket }}'"),
        suite("messages:\n- user: Hello\n- assistant: BAD example\n- user: 'Now {{ ticket }}'"),
        "a.promptci.yaml:4",
    ),
    "a later turn": (
        suite("system: Help.\nturns:\n- Hello\n- About {{ ticket }}"),
        suite("system: Help out.\nturns:\n- Hello\n- About BAD {{ ticket }}"),
        "a.promptci.yaml:5",
    ),
    "the test's own variable": (
        {},
        {"system.txt": "Help out.", "a.promptci.yaml": SUITE.replace("my refund", "my BAD refund")},
        "a.promptci.yaml:6",
    ),
    "a variable's file": (
        suite(ASK + "system: '{{ doc }}'\nvar_files: {doc: doc.txt}") | {"doc.txt": "Top.\nBe calm.\nStay true."},
        {"doc.txt": "Top.\nBe warm.\nStay BAD."},
        "doc.txt:3",
    ),
    "a file with front matter and roles": (
        suite("prompt_file: p.prompty") | {"p.prompty": PROMPTY % ("calm", "true")},
        {"p.prompty": PROMPTY % ("warm", "BAD")},
        "p.prompty:6",
    ),
    "a prompt function": (
        suite("prompt_function: p.py:build") | {"p.py": FUNCTION % ("calm", "true")},
        {"p.py": FUNCTION % ("warm", "BAD")},
        "p.py:4",
    ),
}


@pytest.mark.parametrize("kind", WRITTEN)
def test_an_edit_is_traced_to_the_line_where_it_was_written(explain, provider, kind):
    before, after, place = WRITTEN[kind]
    if kind == "a removed line":
        provider.answer = lambda call: "fine" if "GOOD" in call.text else "wrong"

    elif kind == "the second of two equal lines":
        provider.answer = lambda call: "wrong" if "B\nAD" in call.text else "fine"

    result = explain(before, after)

    assert places(result) == [place]
    assert blame(result)["among"] > 1


def test_a_new_model_is_an_edit(explain, provider):
    provider.answer = lambda call: "wrong" if "sonnet" in call.model else "fine"

    result = explain({}, {"system.txt": "Help out.", "a.promptci.yaml": "# New\n" + SUITE.replace("haiku", "sonnet")})

    assert places(result) == ["a.promptci.yaml:2"]
    assert "+ model: claude-sonnet-4-5" in result.stderr


def test_the_edit_that_gets_a_request_rejected(explain, provider):
    provider.answer = lambda call: http_error(400, "no") if "BAD" in call.text else "fine"

    assert places(explain(*eight_edits(4))) == ["system.txt:4"]


def test_a_lone_edit_is_named_with_no_further_call(explain, provider):
    result = explain({}, {"system.txt": "Help.\nBAD.\n{% if ticket == 'other' %}Not sent.{% endif %}"})

    assert places(result) == ["system.txt:2"]
    assert "the only edit" in result.stderr
    assert len({call.text for call in provider.calls}) == 2


def test_a_row_of_a_suite_that_is_gated_on_metrics_can_be_explained(explain):
    before, after = eight_edits(5)

    assert places(explain(before | {"a.promptci.yaml": "gate: metrics\n" + SUITE}, after)) == ["system.txt:5"]


@pytest.mark.parametrize("flag", ["--budget-tokens", "--budget-usd"])
def test_it_keeps_to_a_tenth_of_what_is_left(explain, repo, provider, flag):
    explain(*eight_edits(6), "--dry-run")
    unit, limit = ("tokens", 8000) if "tokens" in flag else ("usd", 0.013)
    verdict = repo.compare("--no-cache").record["spend"][unit]

    result = repo.promptci("explain", "refund", "--json", flag, limit)

    assert 0 < result.record["spend"][unit] - verdict <= (limit - verdict) / 10
    assert (result.code, blame(result)["short_of_budget"]) == (1, True)
    assert "more than a tenth of the budget" in result.stderr


def test_a_provider_that_fails_in_the_search_leaves_the_verdict(explain, provider):
    def answer(call):
        if "kind" in call.text and "plain" in call.text:
            return http_error(401, "revoked")
        return "wrong" if "BAD" in call.text else "fine"

    provider.answer = answer
    result = explain(*eight_edits(6))

    assert (result.code, result.record["verdict"], blame(result)["finding"]) == (1, "fail", "untold")
    assert "revoked" in blame(result)["reason"]


def test_a_program_and_an_edited_check_say_why_there_is_no_search(explain):
    program = {"a.promptci.yaml": "function: app.py:answer\nunmetered: true\n" + TEST}
    result = explain(program | {"app.py": "def answer(v): return 'fine'"}, {"app.py": "def answer(v): return 'no'"})
    assert "a program makes its own prompts" in result.stderr

    before, after = eight_edits()
    result = explain(before, after | {"a.promptci.yaml": SUITE.replace("fine", "finer")})
    assert "was itself edited" in result.stderr


def test_a_test_that_holds_and_one_that_does_not_exist(explain, repo):
    result = explain(*eight_edits())
    assert result.code == 0
    assert "blame" not in result.cases["refund"]

    result = repo.promptci("explain", "refnud")
    assert result.code == 2
    assert "did you mean `refund`?" in result.stderr


TEXTS = st.lists(st.sampled_from(["Be calm.", "Be warm.", "Go", " ", "\n", "\n\n", "1. x", "好。", "\r"]), max_size=90)


@given(TEXTS, TEXTS, TEXTS, TEXTS)
def test_taking_back_no_edit_gives_the_head_and_all_of_them_the_base(a, b, c, d):
    model = resolve_model("claude-haiku-4-5", built_in_endpoints({}))
    prompts = [
        Prompt(system="".join(system) or None, messages=(Message("user", "".join(user)),))
        for system, user in ((a, b), (c, d))
    ]
    base, head = (PromptTarget(prompt, build_request(model, prompt)) for prompt in prompts)

    variants = Variants(base, head)

    assert len(variants) <= MOST_EDITS
    assert (variants.target(frozenset()), variants.target(frozenset(range(len(variants))))) == (head, base)


def test_the_benchmarks_first_runs_meet_its_targets():
    figures = measure(WORLDS[0], 50)

    assert figures["right"] >= 0.9
    assert figures["wrong"] <= 0.02
    assert figures["calls"] <= 40
