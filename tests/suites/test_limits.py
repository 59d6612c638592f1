"""Each limit, lowered so that the test is quick. benchmarks/limits.py tries the real values under a memory cap."""

import sys

import pytest

from benchmarks.limits import ONE_TEST, PAST_THE_LIMIT, write_files
from promptci.support import limits

LOWERED = {
    "MAX_FILE_BYTES": 2 << 20,
    "MAX_IMAGE_BYTES": 1 << 20,
    "MAX_CASES": 100,
    "MAX_VALUES": 1000,
    "MAX_CELLS": 1000,
    "MAX_WORKBOOK_ELEMENTS": 3000,
    "MAX_RENDERED_CHARACTERS": 200_000,
    "MAX_TEMPLATE_STEPS": 3000,
    "MAX_SUITE_CHARACTERS": 1_000_000,
}


@pytest.fixture(autouse=True)
def _lowered(monkeypatch):
    import promptci.suites.jinja
    import promptci.suites.project
    import promptci.suites.workbooks  # noqa: F401

    for module in [
        module for name, module in sys.modules.items() if name.startswith(("promptci.suites.", "promptci.support."))
    ]:
        for name in LOWERED.keys() & vars(module):
            monkeypatch.setattr(module, name, LOWERED[name])


@pytest.mark.parametrize("limit", PAST_THE_LIMIT)
def test_input_past_a_limit_is_refused_in_a_few_lines(author, limit):
    files, words = PAST_THE_LIMIT[limit]
    write_files(author.repo.root, files())
    report = author.refusal()
    assert words in report
    assert len(report) < 1000


def test_cases_count_every_model(author):
    tests = [{"vars": {"q": number}} for number in range(limits.MAX_CASES // 2)]
    author.write(model=None, models=["ollama/a", "ollama/b"], tests=tests)
    assert author.repo.promptci("check").code == 0
    author.write(model=None, models=["ollama/a", "ollama/b"], tests=[*tests, {"vars": {"q": "one more"}}])
    assert "more than 100 cases" in author.refusal()


def test_nesting_is_counted_through_aliases(author):
    chain = "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(limits.MAX_DEPTH))
    author.write("x-0: &a0 x\n" + chain + ONE_TEST + "hi")
    assert "levels deep" in author.refusal()


def test_repeating_text_in_a_template_is_refused_before_it_is_built(author):
    author.write(prompt="{{ q * 10**12 }}", tests=[{"vars": {"q": "x"}}])
    assert "a template gives more" in author.refusal()


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("{% set r = range(99999) %}{% for a in r %}{% for b in r if 0 %}{% endfor %}{% endfor %}", "3,000 steps"),
        ("{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}", "3,000 steps"),
        ("{{ 9 ** 999999999 }}", "too long to print"),
        ("{% set a = namespace(n=9) %}{% for _ in range(50) %}{% set a.n = a.n * a.n %}{% endfor %}", "too long"),
    ],
)
def test_a_template_that_would_run_for_hours_is_refused(author, prompt, words):
    author.write(prompt=prompt, tests=[{"vars": {"q": "x"}}])
    assert words in author.refusal()


def test_each_test_has_its_own_steps(author):
    prompt = "{% for n in range(2000) %}{% if loop.last %}{{ q }}{{ loop.length }}{% endif %}{% endfor %}"
    author.write(prompt=prompt, tests=[{"vars": {"q": q}} for q in "ab"])
    assert author.prompts() == ["a2000", "b2000"]


@pytest.mark.parametrize(
    ("keys", "config", "arguments", "words"),
    [
        ({"max_tokens": 10**39}, {}, [], "1,000,000,000,000 tokens"),
        ({"params": {"n": 10**39}}, {}, [], "1,000,000,000,000 tokens"),
        ({}, {"budget": {"tokens": 10**39}}, [], "1000000000000"),
        ({}, {"prices": {"ollama": {"input": 1e308, "output": 1}}}, [], "1000000000000"),
        ({}, {}, ["--budget-tokens", 10**400], "from 0 to"),
        ({}, {}, ["-k", "(" * 190 + "a" + ")" * 190], "64 levels"),
        ({"assert": [{"contains": "{{ '\\ud800' }}"}]}, {}, [], "surrogate"),
    ],
)
def test_a_value_that_nothing_could_work_with_is_refused(author, keys, config, arguments, words):
    author.write(tests=[{"vars": {"q": "x"}}], **keys)
    author.repo.write("promptci.yaml", config)
    assert words in author.refusal(*arguments)
