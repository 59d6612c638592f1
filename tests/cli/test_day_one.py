"""`init` in a repo that already has tests or prompts, and `draft`."""

import json

import pytest
import yaml

from tests.fakes.provider import Reply

WORKFLOW, PROMPT, SUITE = ".github/workflows/promptci.yml", "prompts/shop.txt", "evals/shop.promptci.yaml"
NO_KEYS = {"ANTHROPIC_API_KEY": None, "OPENAI_API_KEY": None}


def write_skill(repo, folder, count=1, **entry):
    repo.write(f"{folder}/SKILL.md", "Help. " * 500)
    evals = [{"id": n, "prompt": f"Task {n}", "expectations": ["Helps"]} | entry for n in range(count)]
    repo.write(f"{folder}/evals/evals.json", json.dumps({"evals": evals}))


def config(repo):
    return yaml.safe_load(repo.read("promptci.yaml"))


def test_init_finds_prompts_and_the_model_that_the_code_calls(repo):
    for path in (PROMPT, "prompts/v2/b.txt", "app/system_prompt.md", "docs/prompts/x.md", "prompts/README.md"):
        repo.write(path, "Help.")
    repo.write("app/main.py", 'client.responses.create(model="gpt-5.4", input=text)')

    result = repo.promptci("init")

    assert config(repo) == {
        "model": "gpt-5.4-2026-03-05",
        "prompts": ["app/system_prompt.md", "prompts/**/*.txt"],
        "budget": {"tokens": 500_000},
    }
    assert not (repo.root / "evals").exists()
    assert ("OPENAI_API_KEY" in repo.read(WORKFLOW), "ANTHROPIC" in repo.read(WORKFLOW)) == (True, False)
    assert "app/main.py" in result.stdout
    assert "promptci draft " in result.stdout
    assert "Nothing was changed" in repo.promptci("init").stdout


def test_init_passes_over_a_retired_model_and_watches_code_that_holds_its_prompts(repo):
    repo.write("bot.ts", "ai.chat.completions.create({model: 'gpt-3.5-turbo' || 'claude-3-7-sonnet-20250219'})")

    repo.promptci("init")

    assert (config(repo)["model"], config(repo)["prompts"]) == ("gpt-6-luna", ["bot.ts"])


def test_init_lists_the_tests_that_can_run_with_a_budget_that_covers_them(repo):
    write_skill(repo, "big", count=200)
    write_skill(repo, "broken", expectations=[])

    result = repo.promptci("init")

    check = repo.promptci("check", "--json")
    assert config(repo)["suites"] == check.record["suites"] == ["big/evals/evals.json"]
    assert "expects nothing" in result.stdout
    assert config(repo)["budget"]["tokens"] > 5 * check.record["estimate"]["expected"]["tokens"] > 500_000


def test_init_beside_a_suite_of_ours_starts_no_spending_and_passes_every_key(repo):
    write_skill(repo, "mail")
    models = ["claude-haiku-5-5", "gpt-6-luna"]
    repo.write("a.promptci.yaml", {"models": models, "prompt": "hi", "tests": [{"assert": [{"min_words": 1}]}]})

    repo.promptci("init")

    assert repo.promptci("check", "--json").record["suites"] == ["a.promptci.yaml"]
    (step,) = [each for each in yaml.safe_load(repo.read(WORKFLOW))["jobs"]["promptci"]["steps"] if "env" in each]
    assert list(step["env"]) == ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]


def test_init_finds_a_promptfoo_config_by_its_keys_and_needs_no_further_key(repo, provider):
    tests = [{"vars": {"q": "hi"}, "assert": [{"type": "contains", "value": "absent"}]}]
    repo.write("tweets.yaml", {"prompts": ["Say {{q}}"], "providers": ["openai:gpt-6-luna"], "tests": tests})
    repo.write(PROMPT, "Help.")
    repo.commit()

    repo.promptci("init")

    assert (config(repo)["suites"], "ANTHROPIC" in repo.read(WORKFLOW)) == (["tweets.yaml"], False)
    assert list(repo.compare().changes.values()) == ["unchanged"]


def test_init_keeps_a_configuration_and_says_what_it_lacks(repo):
    repo.write("promptci.yaml", "model: gpt-6-luna\n")
    repo.write(PROMPT, "Help.")

    result = repo.promptci("init")

    assert (repo.read("promptci.yaml"), "prompts/**/*.txt" in result.stdout) == ("model: gpt-6-luna\n", True)


def instruction(check, value, *inputs):
    return {"instruction": f"Rule\n{check} {value}", "check": check, "value": value, "inputs": inputs}


def drafting(provider, instructions, inputs=None):
    """The model under test repeats all that it is told."""
    inputs = inputs or {
        "late": {"input": "Too late?\n{{ x }}: no\n\n"},
        "cost": {"input": "007"},
        "same": {"input": "007"},
    }
    proposal = {"inputs": [{"name": name, "vars": each} for name, each in inputs.items()], "instructions": instructions}
    provider.answer = lambda call: (
        Reply(json.dumps(proposal))
        if "regression tests" in call.text
        else "YES"
        if "Rubric:" in call.text
        else call.text
    )


@pytest.fixture
def shop(repo, provider):
    repo.write(PROMPT, "Returns take 30 days. Shipping is $5.\n")
    drafting(
        provider,
        [
            instruction("contains", "30 days"),
            instruction("contains", "{{ x }}", "late"),
            instruction("llm_judge", "It is polite", "cost"),
            instruction("max_words", "2"),
            instruction("max_words", "few"),
            instruction("python", "evil.py:run"),
        ],
    )
    return repo


def test_a_draft_keeps_what_holds_and_then_catches_a_harmful_edit(shop):
    result = shop.promptci("draft", PROMPT)

    suite = yaml.safe_load(shop.read(SUITE))
    assert shop.read(SUITE).startswith("# Model-written: drafted by claude-haiku-5-5")
    assert suite["assert"] == [{"contains": "30 days"}]
    assert [(test["name"], len(test["assert"])) for test in suite["tests"]] == [("late", 1), ("cost", 1)]
    assert "Rule max_words 2 (late, cost)" in " ".join(result.stdout.split())
    assert [case["vars"]["input"] for case in shop.run().cases.values()] == ["Too late?\n{{ x }}: no\n\n", "007"]
    shop.commit()
    assert shop.run().code == 0
    shop.edit(PROMPT, "30 days", "a while")
    assert set(shop.compare().changes.values()) == {"regressed"}


@pytest.mark.parametrize("budget", [100, 14_500, 16_000])
def test_writing_and_trying_share_one_budget(shop, provider, budget):
    answer = provider.answer

    def spendthrift(call):
        reply = answer(call)
        return Reply(getattr(reply, "text", reply), output_tokens=call.cap - 1)

    provider.answer = spendthrift

    result = shop.promptci("draft", PROMPT, "--budget-tokens", budget)

    assert provider.billed_tokens <= budget
    assert (result.code, (shop.root / SUITE).exists(), "budget" in result.stderr) == (3, False, True)


@pytest.mark.parametrize("reply", ["Sure!", "[]", '{"inputs": [{"name": "a", "vars": {}}], "instructions": []}'])
def test_a_useless_draft_writes_nothing(shop, provider, reply):
    provider.answer = lambda call: reply

    assert (shop.promptci("draft", PROMPT).code, (shop.root / SUITE).exists()) == (3, False)


def test_where_no_check_holds_the_suite_only_shows_answers(shop, provider):
    drafting(provider, [instruction("contains", "absent")])

    shop.promptci("draft", PROMPT)

    assert yaml.safe_load(shop.read(SUITE))["gate"] == "none"


def test_a_template_that_looks_inside_a_variable_gets_data(shop, provider):
    shop.write(PROMPT, "{% for item in cart %}{{ item.name }}{% endfor %}")
    drafting(
        provider,
        [instruction("contains", "tea")],
        {"a": {"cart": '[{"name": "tea"}]'}, "b": {"cart": "["}, "c": {"cart": "[{}]"}},
    )

    shop.promptci("draft", PROMPT)

    assert shop.run().statuses == {"a": "passed"}


@pytest.mark.parametrize(
    ("name", "text", "variables"),
    [
        ("shop.txt", "Reply to {{ ticket | upper }} in {{ language }}", ["language", "ticket"]),
        ("shop.txt", 'Sort {emails} as {{"kind": "spam"}}', ["emails"]),
        ("shop.txt", 'Reply as {"kind": "spam"}', ["input"]),
        ("shop.txt", 'Reply as {{"kind": "spam"}}', ["input"]),
        ("shop.yaml", "- {role: system, content: 'Be {{ tone }}'}\n- {role: user, content: '{{ q }}'}", ["q", "tone"]),
        ("shop.json", '[{"role": "system", "content": "Be {tone}"}]', ["input", "tone"]),
    ],
)
def test_with_no_key_a_draft_is_a_skeleton_that_runs(shop, provider, name, text, variables):
    shop.write(f"prompts/{name}", text)

    result = shop.promptci("draft", f"prompts/{name}", env=NO_KEYS)

    assert (result.code, provider.calls) == (0, [])
    assert list(yaml.safe_load(shop.read(SUITE))["tests"][0]["vars"]) == variables
    assert shop.run().code == 0
    assert all(f"a real {name}" in provider.calls[0].text.lower() for name in variables)


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [(SUITE, "mine", "overwrites nothing"), (PROMPT, " \n", "is empty"), (PROMPT, "{% if %} {", "template")],
)
def test_a_draft_that_cannot_be_used_is_refused_before_any_call(shop, provider, path, text, message):
    shop.write(path, text)

    result = shop.promptci("draft", PROMPT)

    assert (result.code, message in result.stderr, provider.calls) == (2, True, [])
