import pytest

from tests.suites.author import SUITE


@pytest.mark.parametrize(
    ("prompt", "variables", "sent"),
    [
        ("{{ q }}", {"q": "{{ env.OPENAI_API_KEY }} {# x {% if"}, "{{ env.OPENAI_API_KEY }} {# x {% if"),
        ("{{ a }} {{ b | upper }}", {"a": "{{ b }}", "b": "x"}, "{{ b }} X"),
        ("{#id {{ q | trim }} #}", {"q": " a "}, "{#id a #}"),
        ("{% for item in q %}- {{ item }}\n{% endfor %}", {"q": ["a", "b"]}, "- a\n- b\n"),
        ("{{ q }}", {"q": ["é", True, {"n": None}]}, '["é", true, {"n": null}]'),
        ("{{ q | tojson }}", {"q": {"b": "it's <é>", "a": 1}}, '{"b": "it\'s <é>", "a": 1}'),
        ("{{ q.city }}{% if flag %}!{% endif %}", {"q": {"city": "Oslo"}, "flag": False}, "Oslo"),
        ("{{ (q | from_json).price }}", {"q": '{"price": 1.10}'}, "1.10"),
        ("{{ q | default('none') }}", {}, "none"),
        ('{% raw %}{{"a": 1}}{% endraw %}', {}, '{{"a": 1}}'),
    ],
)
def test_rendering(author, prompt, variables, sent):
    author.write(prompt=prompt, tests=[{"vars": variables}])
    assert author.prompts() == [sent]


@pytest.mark.parametrize(
    "prompt",
    ["{{ env.HOME }}", "{{ q.__class__ }}", "{{ [missing] }}", "{{ q.upper }}", "{{ q | random }}", "{{ 1 / 0 }}"],
)
def test_a_template_that_cannot_give_plain_repeatable_text_is_refused(author, prompt):
    author.write(prompt=prompt, tests=[{"vars": {"q": "x"}}])
    assert SUITE in author.refusal()


NAMES = {"user-name": "ann", "a": 7, "b": 2, "x": "hi", "c": 1, "c-b": "named", "opt-in-01": "y", "true": "label"}
HYPHENS = {
    "{{ user-name }}": "ann",
    "{{ user-name | upper }} {{user-name|upper}} {{ User-Name }}": "ANN ANN ann",
    "{{ user-name }} {{ x | upper }}": "ann HI",
    "{% if user-name %}{{- user-name -}} {% endif %}": "ann",
    "{{ nick-name | default('none') }} {{ nick-name is defined }}": "none false",
    "{{ opt-in-01 }} {{ opt-in-01 | upper }}": "y Y",
    "{{ a - b }} {{ a-b }} {{ a-1 }} {{ a-1.5 }} {{ a-b*2 }} {{ a-b|abs }} {{ x|length-1 }}": "5 5 6 5.5 3 5 1",
    "{{ a-b }}": "5",
    "{{ c-b }} {{ c-b | upper }} {{ c - b }}": "named NAMED -1",
    "{% for i in [4] %}{{ i-1 }} {{ loop.index-1 }} {% include 'part.txt' %}{% endfor %}": "3 0 2 ann",
    "{{ 'user-name' }} {% raw %}{{ user-name }}{% endraw %}": "user-name {{ user-name }}",
    "{{ true }}": "label",
    "{{ true }} {{ a == 7 and true }}": "label true",
    "{{ x }}\r\n{{ x }}": "hi\r\nhi",
    "{{ x }}\r\n{{ x\r\n| upper }}": "hi\r\nHI",
}


def test_a_name_means_the_same_alone_and_beside_filters_and_blocks(author, repo):
    repo.write("part.txt", "{{ i-b }} {{ user-name | trim }}")
    author.write(vars=NAMES, tests=[{"prompt": f"{n}:{prompt}"} for n, prompt in enumerate(HYPHENS)])
    assert author.prompts() == sorted(f"{n}:{sent}" for n, sent in enumerate(HYPHENS.values()))


def test_each_test_decides_whether_a_hyphen_subtracts(author, repo):
    repo.write("part.txt", "{{ a-b }}")
    tests = [{"vars": {"a": 3, "b": 1}}, {"vars": {"a-b": "x"}}]
    author.write(prompt="{{ a-b }} {% include 'part.txt' %}", tests=tests, **{"assert": [{"contains": "{{ a-b }}"}]})
    assert author.run().code == 0
    assert author.prompts() == ["2 2", "x x"]


def test_a_missing_name_with_a_hyphen_is_named_whole(author):
    author.write(prompt="{{ user-name | upper }}", tests=[{"vars": {"user_nam": "ann"}}])
    report = author.refusal()
    assert "the variable `user-name` is not set" in report
    assert "did you mean `user_nam`?" in report


def test_a_check_takes_a_variable_whole(author):
    checks = [{"contains_any": "{{ words }}"}, {"max_words": "{{ limit + 1 }}"}, {"contains": "is {{ words[0] }}"}]
    variables = {"q": "it is red", "words": ["red", "blue"]}
    tests = [{"name": name, "vars": variables | {"limit": limit}} for name, limit in (("fits", 2), ("long", 1))]
    author.write(tests=tests, **{"assert": checks})
    assert author.run().statuses == {"fits": "passed", "long": "failed"}


def test_a_rubric_is_rendered_before_the_judge_sees_it(author, provider):
    author.write(tests=[{"vars": {"q": "hi", "city": "Oslo"}, "assert": [{"llm_judge": "Is it about {{ city }}?"}]}])
    author.repo.run()
    assert "Is it about Oslo?" in provider.calls[1].text


def test_editing_a_nested_include_runs_its_cases_and_shows_in_the_diff(author, repo):
    repo.write("prompts/main.txt", "{% if formal %}{% include 'parts/tone.txt' %} {% endif %}{{ q }}\n")
    repo.write("prompts/parts/tone.txt", "Be {% include 'word.txt' %}.\n")
    repo.write("prompts/parts/word.txt", "polite\n")
    tests = [{"name": name, "vars": {"q": "hi", "formal": name == "formal"}} for name in ("formal", "casual")]
    author.write(prompt=None, prompt_file="prompts/main.txt", tests=tests)
    assert author.prompts() == ["Be polite. hi", "hi"]
    repo.commit()
    repo.write("prompts/parts/word.txt", "curt\n")
    result = repo.compare()
    assert result.changes == {"formal": "still_passing", "casual": "unchanged"}
    (change,) = result.record["prompt_changes"]
    assert (change["path"], change["before"], change["after"]) == ("prompts/parts/word.txt", "polite", "curt")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n", "is empty"),
        ("fine\n{% if %}", "p.txt:2:1"),
        ("{% include 'p.txt' %}", "without end"),
        ("{% include 'gone.txt' %}", "there is no file `gone.txt`"),
        ("{% include '../outside.txt' %}", "outside the repository"),
    ],
)
def test_a_bad_prompt_file_is_explained(author, content, words):
    author.repo.write("p.txt", content)
    author.write(prompt=None, prompt_file="p.txt", tests=[{}])
    assert words in author.refusal()


def test_a_broken_file_does_not_hide_the_problems_before_it(author):
    author.repo.write("p.txt", "{% if %}")
    author.write(tests=[{"nmae": "a"}, {"prompt_file": "p.txt"}])
    report = author.refusal()
    assert "`nmae`" in report
    assert "p.txt:1:1" in report


def test_a_variable_comes_from_a_file_and_is_not_rendered(author, repo):
    repo.write("docs/a.md", "# A {{ x }}\n")
    repo.write("rows.csv", "name,id\none,a\n")
    author.write(
        var_files={"q": "docs/{{ id }}.md"}, tests_file="rows.csv", tests=[{"name": "own", "vars": {"q": "mine"}}]
    )
    assert author.prompts() == ["# A {{ x }}\n", "mine"]
    repo.commit()
    repo.write("docs/a.md", "# B\n")
    assert repo.compare().changes == {"own": "unchanged", "one": "still_passing"}
