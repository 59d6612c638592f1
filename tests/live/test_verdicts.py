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


def write_suite(repo, system, tests, model=f"ollama/{MODEL}", **settings):
    repo.write("system.txt", system.encode())
    suite = {"model": model, "system_file": "system.txt", "prompt": "{{ question }}", "tests": tests, **settings}
    repo.write("facts.promptci.yaml", suite)


@pytest.mark.parametrize("provider_name", ["anthropic", "openai", "ollama"])
def test_a_dropped_length_instruction_is_found_through_each_protocol(repo, live, provider_name):
    tests = [{"name": "sky", "vars": {"question": "Why is the sky blue?"}, "assert": [{"max_words": 30}]}]
    instruction = " Answer in one short sentence."
    system = f"You are a science teacher.{instruction}"
    write_suite(repo, system, tests, f"{provider_name}/{MODEL}", max_tokens=60, temperature=0, allow_truncated=True)
    repo.commit()
    repo.edit("system.txt", instruction, "")

    result = repo.compare()

    assert (result.code, result.changes) == (1, {"sky": "regressed"})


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
    assert [result.code for result in harmless].count(0) >= 9
    assert broken.code == 1
