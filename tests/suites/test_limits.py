"""Each limit, lowered so that the test is quick. benchmarks/limits.py tries the real values under a memory cap."""

import sys

import pytest

from benchmarks.limits import ONE_TEST, PAST_THE_LIMIT, write_files
from promptci.suites import limits

LOWERED = {
    "MAX_FILE_BYTES": 2 << 20,
    "MAX_IMAGE_BYTES": 1 << 20,
    "MAX_CASES": 100,
    "MAX_VALUES": 1000,
    "MAX_CELLS": 1000,
    "MAX_RENDERED_CHARACTERS": 200_000,
    "MAX_SUITE_CHARACTERS": 1_000_000,
}


@pytest.fixture(autouse=True)
def _lowered(monkeypatch):
    import promptci.suites.jinja
    import promptci.suites.project  # noqa: F401

    for module in [module for name, module in sys.modules.items() if name.startswith("promptci.suites.")]:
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
