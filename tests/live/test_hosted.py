"""What only a hosted provider can confirm. `make test-hosted` spends well under a dollar, on the keys that are set."""

import base64
import os
import sys

import pytest

pytestmark = pytest.mark.hosted

MODELS = {"ANTHROPIC_API_KEY": "claude-haiku-5-5", "OPENAI_API_KEY": "gpt-6-luna"}
BUDGET = ("--budget-tokens", 100_000, "--budget-usd", 0.25)
RED_SQUARE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEX/AAAZ4gk3"
    "AAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC"
)
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
PROGRAMS = {
    "claude-haiku-5-5": "import anthropic\n"
    "with anthropic.Anthropic().messages.stream(model=MODEL, max_tokens=999, messages=TURNS) as stream:\n"
    "    print(stream.get_final_text())",
    "gpt-6-luna": "import openai\n"
    "with openai.OpenAI().responses.stream(model=MODEL, input=TURNS) as stream:\n"
    "    print(stream.get_final_response().output_text)",
}


@pytest.fixture(params=MODELS)
def model(request):
    if not any(map(os.environ.get, MODELS)):
        pytest.fail(f"set {' or '.join(MODELS)}")
    if not os.environ.get(request.param):
        pytest.skip(f"{request.param} is not set")
    return MODELS[request.param]


def test_each_kind_of_request_is_accepted_priced_and_within_its_bound(repo, model):
    paris = {"contains": "Paris"}
    tests = {
        "judged": {
            "prompt": "What is the capital of France?",
            "assert": [paris, {"llm_judge": "Does it name a city?"}],
        },
        "non_latin": {"prompt": "𓀀㍿ﷺ🧬" * 200 + " Reply with the word Paris.", "assert": [paris]},
        "structured": {"prompt": "Name France's capital.", "output_schema": CITY, "assert": [{"json_schema": CITY}]},
        "image": {"prompt": "What colour is this?", "images": ["red.png"], "assert": [{"contains": "red"}]},
        "tool": {
            "prompt": "Look up the weather in Paris.",
            "tools": [{"name": "weather", "description": "Today's weather.", "parameters": CITY}],
            "assert": [{"tool_called": "weather"}],
        },
    }
    repo.write("red.png", RED_SQUARE)
    repo.write("a.promptci.yaml", {"model": model, "tests": [{"name": name, **test} for name, test in tests.items()]})

    result = repo.run(*BUDGET)

    assert result.statuses == dict.fromkeys(tests, "passed"), result.stderr
    assert result.record["spend"]["usd"] > 0


def test_a_streaming_program_is_metered(repo, model):
    turns = [{"role": "user", "content": "What is the capital of France?"}]
    repo.write("app.py", f"MODEL, TURNS = {model!r}, {turns!r}\n{PROGRAMS[model]}".encode())
    checks = [{"contains": "Paris"}, {"max_calls": 1}]
    repo.write("a.promptci.yaml", {"command": [sys.executable, "app.py"], "tests": [{"assert": checks}]})

    result = repo.run(*BUDGET)

    assert result.code == 0, result.stderr


@pytest.mark.parametrize("cause", ["model_gone", "provider_stopped"])
def test_an_unknown_model_and_a_bad_key_are_recognised(repo, model, cause):
    tests = [{"name": "a", "assert": ["is_json"]}]
    repo.write(
        "a.promptci.yaml",
        {"model": f"{model}-none" if cause == "model_gone" else model, "prompt": "Hi", "tests": tests},
    )

    result = repo.run(env=dict.fromkeys(MODELS, "not-a-real-key") if cause == "provider_stopped" else None)

    assert result.cases["a"].get("cause") == cause, result.stderr


def test_the_provider_is_asked_about_its_models(repo, model):
    repo.write("a.promptci.yaml", {"model": model, "prompt": "Hi", "tests": [{"assert": ["is_json"]}]})

    assert '"provider"' in repo.promptci("models", "--json").stdout
