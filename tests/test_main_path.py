import pytest

SUITE = """
    model: {model}
    system_file: system.txt
    prompt: "Ticket: {{{{ ticket }}}}"
    tests:
      - name: refund
        vars: {{ticket: refund}}
        assert:
          - contains: 30 days
      - name: greeting
        vars: {{ticket: hello}}
        assert:
          - {{type: not_contains, value: sorry}}
"""


@pytest.fixture(params=["claude-haiku-5-5", "gpt-6-luna", "ollama/small"])
def shop(request, repo, provider):
    provider.answer = lambda call: call.texts[0]
    repo.write("support.promptci.yaml", SUITE.format(model=request.param))
    repo.write("system.txt", "Returns within 30 days.")
    repo.commit()
    return repo


def test_a_run_passes_and_is_then_free(shop, provider):
    first, second = shop.run(), shop.run()

    assert (first.code, first.statuses) == (0, {"refund": "passed", "greeting": "passed"})
    assert first.record["spend"]["tokens"] == provider.billed_tokens
    assert (second.code, second.record["spend"]["tokens"], len(provider.calls)) == (0, 0, 2)


def test_a_prompt_edit_that_breaks_a_case_fails(shop):
    shop.write("system.txt", "Returns for a while.")

    result = shop.compare()

    assert (result.code, result.changes) == (1, {"refund": "regressed", "greeting": "still_passing"})
    assert [change["after"] for change in result.record["prompt_changes"]] == ["Returns for a while."]


def test_a_change_that_touches_no_case_calls_nothing(shop, provider):
    shop.write("README.md", "Hello")

    result = shop.compare()

    assert (result.code, set(result.changes.values()), provider.calls) == (0, {"unchanged"}, [])
