"""Each provider is sent a request that it takes. Every address here is the fake's."""

from datetime import date
from typing import Annotated, Any, Literal

import pytest
from aiohttp import web
from pydantic import AnyUrl, BaseModel, Field

from promptci.providers.hosts import HOSTS
from promptci.providers.schemas import for_anthropic, for_openai
from tests.calls.suites import write_suite
from tests.targets.apps import write_app

KEY = "dummy-host-key-0123456789"
TOOLS = [{"name": "look_up", "parameters": {"type": "object", "properties": {}}}]


@pytest.fixture
def send(repo, provider):
    def run(model, providers=None, env=None, **settings):
        repo.write("promptci.yaml", {"providers": providers or {}})
        write_suite(repo, 1, model=model, **settings)
        run.result = repo.run(env=env)
        assert run.result.code == 0, run.result.output
        return provider.calls[-1]

    return run


@pytest.mark.parametrize(
    ("model", "path", "cap"),
    [
        ("gemini/gemini-3.5-flash", "/v1beta/openai", "max_tokens"),
        ("openrouter/openai/gpt-oss-120b", "/api/v1", "max_tokens"),
        ("groq/openai/gpt-oss-120b", "/openai/v1", "max_completion_tokens"),
        ("mistral/mistral-small-2603", "/v1", "max_tokens"),
        ("deepseek/deepseek-v4-flash", "/v1", "max_tokens"),
        ("xai/grok-4.7", "/v1", "max_completion_tokens"),
        ("vllm/Qwen/Qwen3-8B", "/v1", "max_tokens"),
    ],
)
def test_a_provider_is_known_by_name(send, provider, model, path, cap):
    name, _, listed = model.partition("/")

    sent = send(model, env={f"{name.upper()}_BASE_URL": provider.url, f"{name.upper()}_API_KEY": KEY})

    assert (sent.path, sent.model, sent.body[cap]) == (f"{path}/chat/completions", listed, 40)
    assert sent.headers["Authorization"] == f"Bearer {KEY}"
    assert bool(send.result.record["spend"].get("usd")) == (name != "vllm")


def test_only_vllm_needs_no_key(repo, send, provider):
    send("vllm/m", env={"VLLM_BASE_URL": provider.url})
    write_suite(repo, 1, model="groq/m")

    assert "GROQ_API_KEY is not set" in repo.run().output


def test_a_teams_own_entry_wins_and_inherits_no_key(send, provider):
    sent = send("groq/m", {"groq": {"base_url": f"{provider.url}/ours"}}, {"GROQ_API_KEY": KEY})

    assert (sent.path, sent.body["max_tokens"], KEY in str(sent.headers)) == ("/ours/chat/completions", 40, False)


def test_the_same_model_at_another_provider_is_a_change(repo, provider):
    env = {
        f"{name.upper()}_{part}": value
        for name in HOSTS
        for part, value in [("BASE_URL", provider.url), ("API_KEY", KEY)]
    }
    write_suite(repo, 1, model="vllm/m")
    repo.commit()
    write_suite(repo, 1, model="openrouter/m")

    assert repo.compare(env=env).changes == {"c0": "still_passing"}


def test_a_program_keeps_its_own_key(repo, provider):
    write_app(repo, f"print(ask('30 days') * (os.environ['GROQ_API_KEY'] == {KEY!r}))")

    assert repo.run(env={"GROQ_API_KEY": KEY}).code == 0


@pytest.mark.parametrize(
    ("model", "api", "params", "sent", "left_out"),
    [
        ("claude-haiku-5-5", None, {"stop": "END"}, {"stop_sequences": ["END"]}, None),
        ("claude-haiku-5-5", None, {"stop": ["\n"]}, {}, "stop"),
        ("gpt-6-luna", None, {"stop": ["END"]}, {}, "stop"),
        ("gpt-6-luna", None, {"reasoning_effort": "low"}, {"reasoning": {"effort": "low"}}, None),
        ("gpt-6-luna", None, {"verbosity": "low"}, {"text": {"verbosity": "low"}}, None),
        ("gpt-6-luna", "chat", {"reasoning": {"effort": "low"}}, {"reasoning_effort": "low"}, None),
        ("gpt-4.1", None, {"reasoning_effort": "low"}, {}, "reasoning_effort"),
        ("gpt-4.1", "chat", {"stop": ["END"]}, {"stop": ["END"]}, None),
        ("mistral/m", None, {"seed": 7}, {"random_seed": 7}, None),
        ("groq/m", None, {"logprobs": True}, {}, "logprobs"),
        ("xai/grok-4.7", None, {"stop": ["END"]}, {}, "stop"),
    ],
)
def test_a_setting_is_translated_or_left_out_with_a_notice(send, provider, model, api, params, sent, left_out):
    name = model.partition("/")[0].upper()
    env = {f"{name}_BASE_URL": provider.url, f"{name}_API_KEY": KEY} if "/" in model else {}

    body = send(model, api and {"openai": {"api": api}}, env, params=params).body

    ours = ("model", "messages", "input", "store", "service_tier")
    assert {name: value for name, value in body.items() if name not in ours and "tokens" not in name} == sent
    notices = [notice for notice in send.result.record.get("notices", []) if "left out" in notice]
    assert [notice.split("`")[1] for notice in notices] == [left_out] * bool(left_out)


@pytest.mark.parametrize(("model", "cap"), [("gpt-6-luna", "max_completion_tokens"), ("openai/small", "max_tokens")])
def test_behind_another_address_the_cap_is_the_one_that_the_model_takes(send, model, cap):
    assert send(model, {"openai": {"api": "chat"}}).body[cap] == 40


@pytest.mark.parametrize("cap", ["max_tokens", "max_completion_tokens"])
def test_a_programs_own_cap_field_is_kept(repo, provider, cap):
    body = {"model": "gpt-6-luna", cap: 9, "messages": [{"role": "user", "content": "30 days"}]}
    write_app(repo, f"print(post('/v1/chat/completions', {body}))")

    assert (repo.run().code, provider.calls[0].body) == (0, body)


@pytest.mark.parametrize("variable", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"])
@pytest.mark.parametrize(("path", "more"), [("", {}), ("/openai/v1/", {}), ("", {"api_version": "2024-10-21"})])
def test_azure_takes_tools_through_its_v1_responses(send, provider, variable, path, more):
    azure = {"base_url": provider.url + path, "deployments": {"prod": "gpt-6-luna"}, **more}

    sent = send("azure/prod", {"azure": azure}, {variable: KEY}, tools=TOOLS)

    assert (sent.path, sent.model, sent.body["store"]) == ("/openai/v1/responses", "prod", False)
    assert sent.headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("model", "is_old"),
    [
        ("eu.anthropic.claude-haiku-5-5", False),
        ("global.anthropic.claude-opus-4-7", False),
        ("global.anthropic.claude-sonnet-4-6", True),
        ("us.anthropic.claude-opus-4-6-v1", True),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", True),
    ],
)
def test_bedrock_is_sent_a_version_that_the_model_takes(send, provider, model, is_old):
    bedrock = {"base_url": provider.url, "region": "eu-west-1", "key_variable": "BEDROCK_KEY"}

    sent = send(f"bedrock/{model}", {"bedrock": bedrock}, {"BEDROCK_KEY": KEY})

    assert (sent.body["anthropic_version"] == "bedrock-2023-05-31") == is_old
    assert send.result.record["spend"]["usd"] > 0


def test_one_sign_in_serves_the_calls_and_the_retirement_look_up(repo, provider):
    def answer(call):
        if "oauth" not in call.path:
            return call.prompt
        is_first = sum("oauth" in each.path for each in provider.calls) == 1
        return web.json_response(
            {"access_token": KEY, "token_type": "Bearer", "expires_in": 3600}, status=200 if is_first else 401
        )

    provider.answer = answer
    retires = f"{date.fromordinal(date.today().toordinal() + 9)}"
    provider.models["claude-haiku-5-5"] = {
        "id": "claude-haiku-5-5",
        "lifecycle": "deprecated",
        "retires_at": f"{retires}T00:00:00Z",
    }
    write_suite(repo, 1, model="claude-haiku-5-5")
    env = {f"ANTHROPIC_{name}": "once" for name in ("FEDERATION_RULE_ID", "ORGANIZATION_ID", "IDENTITY_TOKEN")}

    result = repo.promptci("drift", "--update-baseline", env=env | {"ANTHROPIC_API_KEY": ""})

    assert retires in result.output


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=1)


class Dog(BaseModel):
    kind: Literal["dog"]
    born: date


class Pets(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    first: Cat = Field(description="The first one")
    tags: set[str]
    page: AnyUrl


class Family(BaseModel):
    parent: "Family | None" = Field(description="Who came before")


class Loose(BaseModel):
    ages: dict[str, int]
    pair: tuple[int, str]


class Anything(BaseModel):
    value: Any


def without_prose(node):
    if not isinstance(node, dict):
        return list(map(without_prose, node)) if isinstance(node, list) else node
    # Beside a constant, the SDK drops the type, which Claude takes too.
    dropped = ("description", "type") if "const" in node else ("description",)
    return {name: without_prose(value) for name, value in node.items() if name not in dropped}


@pytest.mark.parametrize("model", [Pets, Family, Loose])
def test_a_schema_is_fitted_for_claude_as_its_sdk_fits_it(model):
    from anthropic import transform_schema

    assert without_prose(for_anthropic(model.model_json_schema())) == without_prose(transform_schema(model))


@pytest.mark.parametrize("model", [Pets, Family])
def test_a_schema_is_fitted_for_openai_so_that_its_sdk_finds_nothing_to_change(model):
    import copy

    from openai.lib._pydantic import _ensure_strict_json_schema

    schema, strict = for_openai(model.model_json_schema(), True)

    again = copy.deepcopy(schema)
    assert (strict, schema["type"], _ensure_strict_json_schema(again, path=(), root=again)) == (True, "object", schema)
    assert not any(keyword in str(schema) for keyword in ("'oneOf'", "'uniqueItems'", "'uri'"))


@pytest.mark.parametrize("model", [Loose, Anything])
def test_what_strict_mode_cannot_say_is_sent_whole_and_not_strict(model):
    assert for_openai(model.model_json_schema(), True) == (
        model.model_json_schema() | {"additionalProperties": False},
        False,
    )
