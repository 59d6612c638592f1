"""Verdicts on a real model's answers."""

import pytest

pytestmark = pytest.mark.live

MODEL = "smollm2:360m"
BRIEF = "You are a helpful assistant. Answer with one word only."
FACTS = {
    "What is the capital of France?": "paris",
    "What is the capital of Japan?": "tokyo",
    "What is the capital of Italy?": "rome",
    "What is the capital of Australia?": "canberra",
    "What is the capital of Turkey?": "ankara",
    "Name a colour of the rainbow.": "red",
    "Name a fruit.": "apple",
    "Which planet is the largest?": "jupiter",
}


def write_suite(repo, system, tests, **settings):
    repo.write("system.txt", system.encode())
    suite = {"model": f"ollama/{MODEL}", "system_file": "system.txt", "prompt": "{{ question }}"}
    repo.write("facts.promptci.yaml", suite | {"tests": tests, **settings})


@pytest.mark.parametrize("provider_name", ["anthropic", "openai", "ollama"])
def test_a_dropped_length_instruction_is_found_through_each_protocol(repo, live, provider_name):
    tests = [{"name": "python", "vars": {"question": "What is Python?"}, "assert": [{"max_words": 25}]}]
    settings = {"max_tokens": 50, "temperature": 0, "allow_truncated": True}
    instruction = " Answer in one short sentence."
    repo.write("prompt.txt", "{{ question }}" + instruction)
    suite = {"model": f"{provider_name}/{MODEL}", "prompt_file": "prompt.txt", "tests": tests, **settings}
    repo.write("facts.promptci.yaml", suite)
    repo.commit()
    repo.edit("prompt.txt", instruction, "")

    result = repo.compare()

    assert (result.code, result.changes) == (1, {"python": "regressed"})


def test_noise_is_green_and_a_real_break_is_red(repo, live):
    tests = [
        {"name": fact, "vars": {"question": question}, "assert": [{"regex": f"(?i){fact}"}]}
        for question, fact in FACTS.items()
    ]
    settings = {"temperature": 1, "max_tokens": 10, "allow_truncated": True}
    write_suite(repo, BRIEF, tests, **settings)
    repo.commit()
    repo.edit("system.txt", ". Answer", ".  Answer")

    harmless = [repo.compare("--no-cache") for _ in range(10)]
    write_suite(repo, "You only ever reply with the words: I cannot help with that.", tests, **settings)
    broken = repo.compare("--no-cache")

    flaky = [list(result.changes.values()).count("flaky") for result in harmless]
    print(f"exit codes {[result.code for result in harmless]}, flaky cases {flaky}, the break {broken.changes}")
    assert sum(flaky) > 0
    assert [result.code for result in harmless].count(0) == 10
    assert broken.code == 1


def test_a_break_that_shows_only_some_of_the_time_is_red(repo, live):
    tests = [
        {"name": fact, "vars": {"question": question}, "assert": [{"regex": f"(?i){fact}"}]}
        for question, fact in list(FACTS.items())[:3] + list(FACTS.items())[-1:]
    ]
    settings = {"temperature": 1, "max_tokens": 10, "allow_truncated": True}
    write_suite(repo, BRIEF, tests, **settings)
    repo.commit()
    write_suite(repo, "You are a chatty assistant. Greet the user warmly before you answer.", tests, **settings)

    result = repo.compare("--no-cache")

    rates = {
        name: [(case[side]["passed"], case[side]["total"]) for side in ("base", "head")]
        for name, case in result.cases.items()
    }
    print(f"passes and samples on each side: {rates}, broad drop {result.record['broad_drop']}")
    assert result.code == 1
    assert any(passed for _, (passed, _) in rates.values())
