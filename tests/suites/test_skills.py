"""A SKILL.md with evals/evals.json, and which of other tools' tests count."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptci.suites.templates import Templates, literal
from tests.fakes.provider import Reply

SKILL, EVALS, TONE = (f"skills/mail/{name}" for name in ("SKILL.md", "evals/evals.json", "references/tone.md"))
OWN = {"prompt": "hello", "tests": [{"name": "own", "assert": [{"min_words": 1}]}]}
CONFIG = {"model": "claude-haiku-5-5"}


def write_evals(repo, *evals):
    repo.write(EVALS, json.dumps({"skill_name": "mail", "evals": evals}, indent="\t"))


def is_judge(call):
    return "Rubric:" in call.prompt


def agent(call):
    """Reads the reference, and repeats all that it was told. As a judge, it looks for the rubric's last word."""
    if is_judge(call):
        seen, _, rubric = call.prompt.partition("Rubric: ")
        return "YES" if rubric.split("\n")[0].split()[-1] in seen.partition("<answer")[2] else "NO"
    if call.body.get("tools") and len(call.body["messages"]) == 1:
        return Reply(tool_calls=[("read_file", {"path": "references/tone.md"})])
    return call.text


@pytest.fixture
def skill(repo, provider):
    provider.answer = agent
    repo.write("promptci.yaml", CONFIG)
    repo.write(SKILL, "---\nname: mail\n---\nSign with Regards. Fill {{ slots }} and {% tags. Run scripts/send.py.\n")
    repo.write(TONE, "Be warm.\n")
    repo.write("skills/mail/scripts/send.py", "print()\n")
    write_evals(
        repo,
        {"id": 1, "prompt": "Write a mail", "expected_output": "ignored", "expectations": ["Says Regards"]},
        {"id": 2, "name": "tone", "prompt": "Write {{ one }}", "assertions": [{"name": "a", "text": "Is warm"}]},
    )
    repo.commit()
    return repo


def test_the_skill_is_sent_as_written_and_the_judge_does_not_see_it(skill, provider):
    result = skill.run()

    assert result.statuses == {"eval 1": "passed", "tone": "passed"}
    assert "scripts were not run" in result.record["notices"][0]
    assert '"Write {{ one }}"' in skill.read(EVALS).split("\n")[result.cases["tone"]["line"] - 1]
    asked = [call for call in provider.calls if not is_judge(call)]
    assert all(call.texts[0].startswith(skill.read(SKILL)) for call in asked)
    assert {call.texts[1] for call in asked} == {"Write a mail", "Write {{ one }}"}
    assert asked[0].body["tools"][0]["input_schema"]["properties"]["path"]["enum"] == ["references/tone.md"]
    assert not [call for call in provider.calls if is_judge(call) and "Regards" in call.prompt.partition("<answer")[0]]


@pytest.mark.parametrize(("path", "word", "broken"), [(SKILL, "Regards", "eval 1"), (TONE, "warm", "tone")])
def test_an_edit_to_the_skill_or_a_reference_is_caught_and_shown(skill, path, word, broken):
    skill.edit(path, word, "banana")

    result = skill.compare()

    assert [name for name, change in result.changes.items() if change == "regressed"] == [broken]
    assert [change["path"] for change in result.record["prompt_changes"]] == [path]


def test_an_edit_to_a_reference_that_no_answer_opens_is_not_passed_off_as_tested(skill):
    skill.write("skills/mail/references/law.md", "Quote the law.")
    skill.commit()
    skill.edit("skills/mail/references/law.md", "Quote", "Break")
    skill.edit(TONE, "Be", "Stay")

    result = skill.compare()

    assert [change["path"] for change in result.record["untested_prompts"]] == ["skills/mail/references/law.md"]
    assert "1 prompt changed with no test" in result.stderr


def test_a_new_eval_may_be_a_known_failure(skill):
    write_evals(skill, {"prompt": "Send it", "expectations": ["Is sent"], "known_failure": "needs the script"})

    result = skill.compare()

    assert (result.code, result.statuses["eval 1"]) == (0, "failed")


def test_a_change_to_another_file_costs_nothing(skill, provider):
    skill.write("skills/mail/notes.txt", "mine")

    assert (set(skill.compare().changes.values()), provider.calls) == ({"unchanged"}, [])


@pytest.mark.parametrize("arguments", [{"path": "evals/evals.json"}, {"path": "../../promptci.yaml"}, {"path": 1}, {}])
def test_the_tool_gives_nothing_but_references(skill, provider, arguments):
    provider.answer = lambda call: (
        Reply(tool_calls=[("read_file", arguments)]) if "Sign" in call.text and len(call.texts) == 2 else "YES"
    )

    skill.run("-k", "tone")

    assert provider.calls[1].prompt == "There is no such file. `path` can be: references/tone.md"


def test_input_files_are_attached_and_an_eval_that_needs_a_script_is_named(skill, provider):
    skill.write("skills/mail/evals/files/a.csv", "x,{{ y }}")
    skill.write("skills/mail/evals/files/b.xlsx", b"PK\0\xff")
    write_evals(
        skill,
        {"id": 1, "prompt": "Sum", "files": ["files/a.csv", "SKILL.md"], "expected_output": "Holds {{ y }}"},
        {"id": 2, "prompt": "Open", "files": ["evals/files/b.xlsx"], "expected_output": "A sum"},
    )

    result = skill.run()

    assert result.statuses == {"eval 1": "passed"}
    assert provider.calls[0].prompt == 'Sum\n\n<file path="evals/files/a.csv">\nx,{{ y }}\n</file>'
    assert "Not tested: `eval 2`" in result.record["notices"][1]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"prompt": "hi"}, "expects nothing"),
        ({"query": "hi", "should_trigger": True}, "has no `prompt`"),
        ("hi", "has no `prompt`"),
        ({"prompt": "hi", "expectations": "x", "files": ["gone.txt"]}, "there is no file `skills/mail/gone.txt`"),
        ({"prompt": "hi", "expectations": "x", "files": ["../../../x"]}, "outside the repository"),
    ],
)
def test_an_eval_that_cannot_be_graded_is_refused(skill, entry, message):
    write_evals(skill, entry)

    result = skill.promptci("check")

    assert (result.code, message in result.stderr, EVALS in result.stderr) == (2, True, True)


@given(st.lists(st.sampled_from(["{", "}", "%", "#", "-", " ", "a", "\n", '"', "{% raw %}", "{% endraw %}"])))
def test_any_text_can_be_kept_from_the_template_engine(pieces):
    text, templates = "".join(pieces), Templates("suite", str)

    assert templates.compile(literal(text))({}) == templates.render_data(literal(text), {}) == text


def suites(result):
    return result.record["suites"]


def test_beside_a_suite_of_ours_they_run_only_when_named(skill):
    skill.write("skills/own.promptci.yaml", OWN)

    def check(*paths):
        return skill.promptci("check", "--json", *paths)

    assert suites(check()) == suites(check("skills")) == ["skills/own.promptci.yaml"]
    assert f"Tests that are not run: {EVALS}" in check().stderr
    assert suites(check(SKILL)) == suites(check(EVALS)) == suites(check("skills/mail")) == [EVALS]
    for entry in (SKILL, "./skills/mail/", "skills/*", "**/evals.json"):
        skill.write("promptci.yaml", CONFIG | {"suites": entry})
        assert (suites(check()), "not run:" in check().stderr) == ([EVALS, "skills/own.promptci.yaml"], False)


@pytest.mark.parametrize("command", ["check", "compare"])
def test_a_listed_suite_that_is_not_there_is_refused(skill, command):
    skill.write("promptci.yaml", CONFIG | {"suites": ["skills/mail", "skills/male"]})

    result = skill.promptci(command)

    assert (result.code, "`skills/male`, under `suites`, matches no suite" in result.stderr) == (2, True)


def test_adding_the_first_suite_of_ours_does_not_switch_them_off_unseen(skill):
    skill.write("own.promptci.yaml", OWN)
    assert skill.compare("--scope", "all").changes == {"own": "added"}
    skill.edit(SKILL, "Regards", "banana")

    result = skill.compare()

    assert (result.code, result.changes["eval 1"], result.record["removed_suites"]) == (1, "regressed", [])
    assert f"so these stop running: {EVALS}" in result.stderr


def test_tests_that_never_could_run_do_not_block_the_first_suite_of_ours(skill):
    write_evals(skill, {"prompt": "hi"})
    skill.commit()
    skill.write("own.promptci.yaml", OWN)

    result = skill.compare()

    assert (result.code, result.changes, result.record["removed_suites"]) == (0, {"own": "added"}, [])


@pytest.mark.parametrize("how", ["listed", "ours deleted"])
def test_tests_that_start_to_count_are_not_paid_for_as_new(skill, provider, how):
    skill.write("own.promptci.yaml", OWN)
    skill.commit()
    if how == "listed":
        skill.write("promptci.yaml", CONFIG | {"suites": [SKILL]})
    else:
        skill.git("rm", "own.promptci.yaml")

    assert (skill.compare().changes["tone"], provider.calls) == ("unchanged", [])


def test_taking_tests_off_the_list_is_reported_as_removing_them(skill):
    skill.write("own.promptci.yaml", OWN)
    skill.write("promptci.yaml", CONFIG | {"suites": [SKILL]})
    skill.commit()
    skill.write("promptci.yaml", CONFIG)

    assert skill.compare().record["removed_suites"] == [EVALS]
