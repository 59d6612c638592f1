import pytest

SUITE = """
    model: claude-haiku-5-5
    prompt_function: ../src/shop/prompts.py:build
    assert:
      - contains: 30 days
    tests:
      - {name: refund, vars: {ticket: a refund}}
      - {name: braces, vars: {ticket: "{{ 7 * 7 }}"}}
"""


@pytest.fixture
def shop(repo, provider):
    repo.write("evals/a.promptci.yaml", SUITE)
    repo.write("src/shop/__init__.py", "")
    repo.write("src/shop/policy.py", "TEXT = '30 days'")
    repo.write("src/shop/prompts.py", "from .policy import TEXT\ndef build(v): return f'{TEXT}: {v[\"ticket\"]}'")
    repo.commit()
    return repo


def test_an_edit_to_a_helper_regresses_and_shows_as_one_diff(shop, provider):
    shop.write("src/shop/policy.py", "TEXT = 'a while'")

    result = shop.compare(env={"PYTHONPATH": str(shop.root / "src")})

    assert (result.code, set(result.changes.values())) == (1, {"regressed"})
    changes = [(change["before"], change["after"], change["cases"]) for change in result.record["prompt_changes"]]
    assert changes == [("30 days: {{ ticket }}", "a while: {{ ticket }}", 2)]
    assert "a while: {{ 7 * 7 }}" in {call.prompt for call in provider.calls}


def test_a_refactor_calls_nothing_even_with_a_cold_cache(shop, provider):
    shop.write("src/shop/policy.py", "TEXT = f'{5 * 6} days'")

    result = shop.compare()

    assert (result.code, set(result.changes.values()), provider.calls) == (0, {"unchanged"}, [])


@pytest.mark.parametrize(
    "returned",
    [
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "30 days"}],
        {"system": "Be brief.", "messages": [{"role": "user", "content": [{"type": "text", "text": "30 days"}]}]},
        {"system": "Be brief.", "prompt": "30 days"},
    ],
)
def test_messages_take_the_normal_path(shop, provider, returned):
    shop.write("src/shop/prompts.py", f"def build(): return {returned!r}")
    shop.edit("evals/a.promptci.yaml", '"{{ 7 * 7 }}"', "a refund")

    assert (shop.run().code, [call.texts for call in provider.calls]) == (0, [["Be brief.", "30 days"]])


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return None", "did not return a prompt"),
        ("return ''", "empty prompt"),
        ("return object()", "not JSON data"),
        ("return {'prompt': 'x', 'model': 'y'}", "unknown field `model`"),
        ("return [{'role': 'user', 'content': 'x'}, {'role': 'system', 'content': 'y'}]", "put it first"),
        ("return v['order']", "KeyError: 'order' (at `src/shop/prompts.py:1`)"),
    ],
)
def test_a_bad_function_stops_the_run_before_any_call(shop, provider, body, said):
    shop.write("src/shop/prompts.py", f"def build(v): {body}")

    result = shop.run()

    assert (result.code, provider.calls) == (2, [])
    assert (said in result.stderr, "evals/a.promptci.yaml:" in result.stderr) == (True, True), result.stderr
