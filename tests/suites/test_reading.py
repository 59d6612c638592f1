"""Suite files: what is read from them, and how a fault is reported."""

import pytest

from tests.suites.author import SUITE

HEAD = "model: ollama/m\nprompt: '{{ q }}'\ntests:\n"
TEST = "  - name: a\n    vars: {q: hi}\n    assert: [is_json]\n"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        (HEAD + TEST.replace("assert", "asserts"), "6:5", ["unknown key `asserts`", "did you mean `assert`?"]),
        (HEAD + "  - vars:\n      q: hi\n      assert: [is_json]\n", "6:7", ["`assert` is under `vars`"]),
        (HEAD + "  - name: a\n    vars: {q: hi}\n", "4:5", ["the test `a` has no check"]),
        (HEAD + TEST.replace("q:", "other:"), "4:5", ["the variable `q` is not set in the test `a`"]),
        (HEAD + TEST + TEST, "7:5", ["two tests are named `a`"]),
        (HEAD + TEST + "    name: b\n", "7:5", ["the key `name` appears twice"]),
        (HEAD + TEST.replace("is_json", "contain: x"), "6:14", ["did you mean `contains`?"]),
        (HEAD + TEST + "    samples: 2\n    min_pass: 3\n", "8:5", ["more than `samples`"]),
        (HEAD + TEST + "    prompt: x\n    prompt_file: y\n", "8:5", ["both `prompt` and `prompt_file`"]),
        (HEAD + TEST + "    params: {stream: true}\n", "7:14", ["`params` cannot set `stream`"]),
        (HEAD + TEST + "watch: [app.py]\n", "7:1", ["there is no `command`"]),
        (HEAD + TEST + "system_file: missing.txt\n", "7:1", ["there is no file `missing.txt`"]),
        (HEAD + TEST + "---\n" + HEAD, "8:1", ["second document"]),
        (HEAD + TEST + "\tsystem: x\n", "7:1", ["not tabs"]),
        (HEAD.replace(" ", "\xa0", 1) + TEST, "1:1", ["non-breaking space"]),
        (HEAD + TEST.replace("hi", "é, there"), "5:18", ["`there` is read as a key with no value"]),
        (HEAD + TEST + "system: é order #12 is late\n", "7:9", ["as a comment", "quotes"]),
        (HEAD, "3:1", ["no tests"]),
        ("prompt: hi\ntests:\n" + TEST, "1:1", ["no model is set"]),
        ("model: llama3\nprompt: hi\ntests:\n" + TEST, "1:1", ["`provider/model`"]),
        ("model: ollama/m\nprompt: {{ q }}\ntests:\n" + TEST, "2:10", ["quotes"]),
        ("model: ollama/m\nprompt: a {{ q\ntests:\n" + TEST, "2:1", ["bad template", "{% raw %}"]),
        ("command: python app.py\ntests:\n" + TEST, "1:1", ["no shell"]),
        ("command: [cat]\nsystem: x\ntests:\n" + TEST, "2:1", ["`system` has no effect on a `command`"]),
        ("- just\n- a list\n", "1:1", ["not a suite"]),
    ],
)
def test_a_fault_is_placed_and_explained_before_any_call(author, text, place, words):
    author.write(text)
    report = author.refusal()
    assert f"{SUITE}:{place}" in report
    assert all(word in report for word in words), report


def test_all_problems_in_all_suites_come_together(author):
    author.write("model: nobody\nprompt_file: gone.txt\ntests:\n  - assert: [is_jsno]\n  - nmae: b\n")
    author.repo.write("other.promptci.yaml", "promt: hi\ntests:\n  - asert: []\n")
    report = author.refusal()
    assert all(f"`{word}`" in report for word in ("nobody", "gone.txt", "is_jsno", "nmae", "promt", "asert"))


def test_text_stays_as_typed(author):
    values = [
        "no",
        "1.10",
        "007",
        "2023-05-15",
        "True",
        "null",
        "~",
        "1e3",
        "0x1F",
        "1_000",
        "12:30",
        "-0",
        "1.5",
        "9" * 30,
    ]
    author.write(HEAD + "".join(f"  - vars:\n      q: {value}\n    assert: [is_json]\n" for value in values))
    assert author.prompts() == sorted(values)


@pytest.mark.parametrize(("written", "answer"), [("1.10", "1.19"), ("007", "17")])
def test_a_number_in_a_text_check_is_compared_as_typed(author, provider, written, answer):
    author.write(HEAD + f"  - name: a\n    vars: {{q: x}}\n    assert:\n      - contains: {written}\n")
    provider.answer = lambda call: answer
    assert author.run().statuses == {"a": "failed"}
    provider.answer = lambda call: written
    assert author.run().statuses == {"a": "passed"}


def test_anchors_and_merge_keys_work(author):
    author.write("""
        x-usual: &usual
          vars: {q: shared}
          assert: [{contains: shared}]
        model: ollama/m
        prompt: "{{ q }}"
        tests:
          - {<<: *usual, name: a}
          - {<<: *usual, name: b, vars: {q: own}}
    """)
    assert author.run().statuses == {"a": "passed", "b": "failed"}


def test_a_test_overrides_the_suite_and_leaves_the_others_alone(author, provider):
    own = {"prompt": "own", "system": "mine", "model": "ollama/other", "max_tokens": 9, "params": {"seed": 2}}
    author.write(system="ours", max_tokens=50, temperature=0.5, tests=[own, {"vars": {"q": "shared"}}])
    author.run()
    sent = {call.prompt: (call.texts[0], call.model, call.cap, call.body.get("seed")) for call in provider.calls}
    assert sent == {"own": ("mine", "other", 9, 2), "shared": ("ours", "m", 50, None)}
    assert [call.body["temperature"] for call in provider.calls] == [0.5, 0.5]


def test_models_gives_a_case_for_each(author):
    author.write(model=None, models=["ollama/a", "claude-haiku-5-5"], tests=[{"vars": {"q": "hi"}}])
    assert [case["model"] for case in author.run().record["cases"]] == ["ollama/a", "claude-haiku-5-5"]
    assert [case["model"] for case in author.run("--model", "ollama/b").record["cases"]] == ["ollama/b"]


def test_an_unnamed_test_is_known_by_its_content(author):
    tests = [{"vars": {"q": "first one"}}, {"vars": {"q": "second"}}]
    author.write(tests=tests)
    author.repo.commit()
    author.write(tests=[{"vars": {"q": "new"}}, *reversed(tests)])
    changes = author.repo.compare().changes
    assert {name[:-7]: change for name, change in changes.items()} == {
        "new": "added",
        "second": "unchanged",
        "first_one": "unchanged",
    }


def test_unnamed_tests_that_differ_only_in_their_checks_may_swap_places(author):
    tests = [{"vars": {"q": "hi"}, "assert": [{"contains": word}]} for word in ("hi", "bye", "bye")]
    author.write(tests=tests)
    author.repo.commit()
    author.write(tests=tests[::-1])
    assert list(author.repo.compare().changes.values()) == ["unchanged"] * 3


def test_settings_take_numbers_and_flags_however_they_are_spelled(author):
    settings = "temperature: 0.70\nallow_truncated: True\nsystem:\nvars:\nparams: {top_p: .50, logprobs: FALSE}\n"
    author.write(settings + HEAD + TEST.replace("name: a", "name: 00"))
    body = author.body()
    assert (body["temperature"], body["top_p"], body["logprobs"], len(body["messages"])) == (0.7, 0.5, False, 1)
    assert list(author.run().cases) == ["00"]


def test_a_suite_in_promptlabs_form_runs_unchanged(repo, provider):
    repo.write(
        "prompts/greet.yml",
        """
        prompt: |
          Greet {{first-name}} in {{ language }}.
        model: claude-sonnet-4-6
        temperature: 0
        max_tokens: 40
        tests:
          - vars: {first-name: Ada, language: French}
            assert:
              - type: contains
                value: "ada in french"
              - type: not_contains
                value: "{{"
              - type: max_tokens
                value: 10
        """,
    )
    result = repo.run()
    assert (result.code, provider.calls[0].prompt) == (0, "Greet Ada in French.\n")


def test_a_suite_may_hold_contracts_alone(repo):
    repo.write("p.txt", "TONE: one of: calm | rude\n")
    repo.write("types.py", "from typing import Literal\nTone = Literal['calm']\n")
    repo.write(SUITE, {"contracts": [{"prompt_file": "p.txt", "label": "TONE", "type": "types.py:Tone"}]})
    result = repo.promptci("check", "--json")
    assert (result.code, [contract["passed"] for contract in result.record["contracts"]]) == (1, [False])


@pytest.mark.parametrize("save", [lambda text: b"\xef\xbb\xbf" + text, lambda text: text.replace(b"\n", b"\r\n")])
def test_saving_on_windows_changes_no_case(author, save):
    author.repo.write("p.txt", "Say\n{{ q }}\n")
    author.repo.write("promptci.yaml", "model: ollama/m\nbudget: {tokens: 9000}\n")
    author.repo.write("s.yaml", "prompt_file: p.txt\nsystem: |\n  a\n  b\ntests:\n" + TEST)
    author.repo.commit()
    for path in ("p.txt", "promptci.yaml", "s.yaml"):
        author.repo.write(path, save(author.repo.read(path).encode().rstrip()))
    assert author.repo.compare().changes == {"a": "unchanged"}
