"""Providers in promptci.yaml. Each is given a loopback address and dummy credentials."""

import pytest
from aiohttp import web

KEY = "dummy-own-key-0123456789"


@pytest.fixture
def call(author, provider):
    def send(model, providers, **env):
        author.repo.write("promptci.yaml", {"providers": providers})
        author.write(model=model, tests=[{"name": "a", "vars": {"q": "hi"}}])
        send.result = author.run(env=env)
        assert send.result.statuses == {"a": "passed"}
        return provider.calls[0]

    return send


def test_a_compatible_server_gets_its_key_headers_and_price(call, provider):
    own = {
        "base_url": f"{provider.url}/llm/v1/",
        "key_variable": "OWN_KEY",
        "headers": {"X-Team": 7, "X-Gate": "Token ${GATE}"},
        "price": {"input": 1e6, "output": 1e6},
    }
    sent = call("own/vendor/model", {"own": own}, OWN_KEY=KEY, GATE="dummy-gate")
    assert (sent.path, sent.model, sent.body["max_tokens"]) == ("/llm/v1/chat/completions", "vendor/model", 1024)
    headers = [sent.headers[name] for name in ("Authorization", "X-Team", "X-Gate")]
    assert headers == [f"Bearer {KEY}", "7", "Token dummy-gate"]
    assert call.result.record["spend"]["usd"] == pytest.approx(provider.billed_tokens)


@pytest.mark.parametrize(
    ("api", "path"), [("chat", "/v1/chat/completions"), ("responses", "/v1/responses"), ("messages", "/v1/messages")]
)
def test_a_server_with_no_key_gets_nothing_that_is_meant_for_a_built_in_one(call, provider, api, path):
    custom = "X-Gateway: dummy-gateway-key\nauthorization: Bearer dummy-proxy-key"
    env = {"OPENAI_CUSTOM_HEADERS": custom, "ANTHROPIC_CUSTOM_HEADERS": custom, "OPENAI_ORG_ID": "dummy-org"}
    sent = call("own/m", {"own": {"base_url": f"{provider.url}/v1", "api": api}}, **env)
    assert sent.path == path
    assert "dummy" not in str(list(sent.headers.values()))


@pytest.mark.parametrize(
    ("variable", "header"), [("AZURE_OPENAI_API_KEY", "api-key"), ("AZURE_OPENAI_AD_TOKEN", "Authorization")]
)
def test_azure(call, provider, variable, header):
    azure = {"base_url": provider.url, "api_version": "2026-06-01", "deployments": {"prod": "gpt-6-luna"}}
    sent = call("azure/prod", {"azure": azure}, **{variable: KEY})
    assert sent.path == "/openai/deployments/prod/chat/completions?api-version=2026-06-01"
    assert sent.headers[header].endswith(KEY)
    assert sent.body["max_completion_tokens"] == 1024
    assert call.result.record["spend"]["usd"] > 0


def test_bedrock_signs_with_the_sdks_own_credentials(call, provider):
    env = {"AWS_ACCESS_KEY_ID": "DUMMYID", "AWS_SECRET_ACCESS_KEY": KEY, "AWS_EC2_METADATA_DISABLED": "true"}
    bedrock = {"base_url": provider.url, "region": "eu-west-1"}
    sent = call("bedrock/anthropic.claude-haiku-5-5", {"bedrock": bedrock}, **env)
    assert sent.path == "/model/anthropic.claude-haiku-5-5/invoke"
    assert sent.headers["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=DUMMYID/")
    assert "/eu-west-1/bedrock/" in sent.headers["Authorization"]


def test_vertex(call, provider):
    vertex = {"type": "vertex", "base_url": provider.url, "region": "eu", "project": "p", "key_variable": "OWN_TOKEN"}
    sent = call("gcp/claude-haiku-5-5", {"gcp": vertex}, OWN_TOKEN=KEY)
    assert sent.path == "/projects/p/locations/eu/publishers/anthropic/models/claude-haiku-5-5:rawPredict"
    assert sent.headers["Authorization"] == f"Bearer {KEY}"


def test_anthropic_signs_in_without_an_api_key(call):
    sent = call("claude-haiku-5-5", {}, ANTHROPIC_API_KEY="", ANTHROPIC_AUTH_TOKEN=KEY)
    assert sent.headers["Authorization"] == f"Bearer {KEY}"


def test_anthropic_signs_in_by_federation(author, provider):
    def answer(call):
        token = {"access_token": KEY, "token_type": "Bearer", "expires_in": 3600}
        return web.json_response(token) if "oauth" in call.path else "hi"

    provider.answer = answer
    author.write(model="claude-haiku-5-5", tests=[{"name": "a", "vars": {"q": "hi"}}])
    names = ("FEDERATION_RULE_ID", "ORGANIZATION_ID", "IDENTITY_TOKEN")
    env = {f"ANTHROPIC_{name}": "dummy" for name in names} | {"ANTHROPIC_API_KEY": ""}
    assert author.run(env=env).statuses == {"a": "passed"}
    assert provider.calls[-1].headers["Authorization"] == f"Bearer {KEY}"


def test_openai_can_be_switched_to_chat_completions(call):
    assert call("gpt-6-luna", {"openai": {"api": "chat"}}).api == "chat"


@pytest.mark.parametrize(
    "edit", [{"base_url": "/other"}, {"headers": {"X-Route": "b"}}, {"api": "responses"}], ids=lambda edit: min(edit)
)
def test_editing_an_endpoint_changes_its_cases(call, repo, provider, edit):
    call("own/m", {"own": {"base_url": provider.url}})
    repo.commit()
    repo.write("promptci.yaml", {"providers": {"own": edit | {"base_url": provider.url + edit.get("base_url", "")}}})
    assert repo.compare().changes == {"a": "still_passing"}


@pytest.mark.parametrize(
    ("name", "entry", "words"),
    [
        ("openai", {}, "the built-in provider `openai` takes no `base_url`"),
        ("own", {"key_variable": "ANTHROPIC_API_KEY"}, "may not send ANTHROPIC_API_KEY"),
        ("own", {"headers": {"X": "${OPENAI_API_KEY}"}}, "may not send OPENAI_API_KEY"),
        ("own", {"headers": {"X": "${GITHUB_TOKEN}"}}, "may not send GITHUB_TOKEN"),
        ("own", {"key_variable": KEY}, "not the name of a variable"),
        ("own", {"api_key": KEY}, "unknown key `api_key`"),
        ("own", {"base_url": f"http://me:{KEY}@127.0.0.1:9"}, "may not hold a password"),
        ("own", {"base_url": "127.0.0.1:9"}, "not a URL"),
        ("own", {"key_variable": "UNSET_KEY"}, "UNSET_KEY is not set"),
        ("own", {"headers": {"X": "${UNSET}"}}, "UNSET is not set"),
        ("own", {"haeders": {}}, "did you mean `headers`?"),
        ("own", {"region": "eu"}, "takes no `region`"),
        ("vertex", {}, "has no `region`"),
    ],
)
def test_a_bad_provider_is_refused_and_no_key_is_shown(author, provider, name, entry, words):
    author.repo.write("promptci.yaml", {"providers": {name: {"base_url": provider.url} | entry}})
    author.write(model=f"{name}/m", tests=[{"vars": {"q": "hi"}}])
    report = author.refusal()
    assert words in report
    assert KEY not in report


@pytest.mark.parametrize(("path", "words"), [("promptci.yml", "rename it"), ("promptci.yaml", "git ignores this file")])
def test_a_configuration_that_would_not_be_read_is_refused(author, path, words):
    author.write(tests=[{"vars": {"q": "hi"}}])
    author.repo.write(".gitignore", "promptci.yaml\n")
    author.repo.write(path, {"budget": {"tokens": 10}})
    assert words in author.refusal()
