"""No run passes on a prompt that a variable failed to reach."""

import pytest

TWO = [{"vars": {"question": "a"}}, {"vars": {"question": "b"}}]


@pytest.mark.parametrize(
    "keys",
    [
        {"prompt": "Answer: {question}"},
        {"prompt": "Answer: {Question}", "assert": [{"contains": "{{ question }}"}]},
        {"prompt": "{{ tone }}: {question}", "vars": {"tone": "calm"}},
        {"prompt": None, "messages": [{"user": "Answer: {question}"}]},
        {"prompt": 'Answer {question} as {{"a": 1}}'},
    ],
)
def test_a_format_placeholder_is_refused_with_the_way_to_fill_it(author, keys):
    author.write(tests=TWO, **keys)
    assert "template: format" in author.refusal()


@pytest.mark.parametrize("written", ["$question", "${question}", "%(question)s", "<<question>>"])
def test_a_placeholder_of_another_kind_is_named_at_its_line(author, repo, written):
    repo.write("p.txt", f"Hello.\nAnswer {written}")
    author.write(prompt=None, prompt_file="p.txt", tests=TWO[:1])
    assert f"p.txt:2:1: error: `{written}` would be sent as it is" in author.refusal()


@pytest.mark.parametrize(
    "keys",
    [
        {"prompt": "Write {question}: {{ question }}"},
        {"prompt": "{% raw %}{tone}{% endraw %} {{ question }}"},
        {"prompt": "{tone} {{ question }}", "template": "jinja"},
        {"prompt": "Write {{tone}}: {question}", "template": "format"},
        {"prompt": "GET /users/{id} {other} {{ question }}"},
        {"prompt": "{{ question }}", "assert": [{"not_contains": "{question}"}]},
    ],
)
def test_braces_that_are_meant_as_text_are_sent(author, keys):
    author.write(tests=TWO, vars={"tone": "calm", "id": 7}, **keys)
    assert len(author.prompts()) == 2


def test_format_prompts_are_filled_as_python_would(author):
    prompt, values = '{q} {{"a": {n:03d}}} {user[city]} {tags[1]!r}', {"q": "{n}", "n": 7}
    values |= {"user": {"city": "Oslo"}, "tags": ["x", "y"]}
    checks = [{"contains": "{{ user.city }}"}]
    author.write(template="format", prompt=prompt, tests=[{"name": "a", "vars": values, "assert": checks}])
    assert author.prompts() == [prompt.format(**values)]
    assert author.run().statuses == {"a": "passed"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"prompt": '{question} as {"a": 1}'}, "write `{{` and `}}`"),
        ({"prompt": "{question} {}"}, "not a placeholder with a name"),
        ({"prompt": "{question:>999999999}"}, "not a placeholder with a name"),
        ({"prompt": "{questoin}"}, "did you mean `question`?"),
        ({"prompt": "{question.__class__}"}, "cannot fill"),
        ({"prompt": "{{ question }}"}, "write `{question}`"),
        ({"prompt": "{question}", "assert": [{"llm_judge": "Does it answer {question}?"}]}, "checks are always Jinja"),
    ],
)
def test_a_slip_in_a_format_suite_is_named(author, keys, words):
    author.write(template="format", tests=TWO, **keys)
    assert words in author.refusal()


@pytest.mark.parametrize("tests", [TWO, [{"vars": {"question": "Why?"}}]])
@pytest.mark.parametrize("keys", [{}, {"models": ["ollama/a", "ollama/b"], "model": None}])
def test_a_variable_that_reaches_nothing_is_named(author, tests, keys):
    author.write(prompt="Answer @QUESTION@", tests=tests, **keys)
    assert "`question` reaches neither the prompt nor a check" in author.refusal()


def test_a_variable_that_a_function_drops_is_named(author, repo):
    repo.write("app.py", "def build(vars):\n    return 'Answer.'\n")
    author.write(prompt=None, prompt_function="app.py:build", tests=TWO)
    assert "`question` reaches neither" in author.refusal()


@pytest.mark.parametrize(
    "keys",
    [
        {"assert": [{"not_contains": "{{ question }}"}]},
        {"assert": [{"python": "score.py:score"}]},
        {"prompt": '{% include "part.txt" %}'},
        {"tests": [{"vars": {"id": 1}}, {"vars": {"id": 2}}]},
        {"prompt": "{{ q }}", "tests": [{"vars": {"q": "x", "note": "spare"}}]},
    ],
)
def test_tests_may_rightly_ask_the_same(author, repo, keys):
    repo.write("score.py", "def score(answer, vars):\n    return True\n")
    repo.write("part.txt", "{% if question %}Go.{% endif %}")
    author.write(**{"prompt": "Go.", "tests": TWO} | keys)
    assert len(set(author.prompts())) == 1
