"""Gemini's API and stored conversations, through the gateway."""

import pytest

from tests.fakes.provider import Reply
from tests.targets.apps import resident, sample, write_app
from tests.targets.gemini import KEY, speak_gemini

GEMINI = """
    def answer(v):
        url = os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1beta/models/gemini-2.5-flash:generateContent"
        key = os.environ.get("GOOGLE_API_KEY") or os.environ["GEMINI_API_KEY"]
        body = {"systemInstruction": {"parts": [{"text": "Be kind."}]}, "contents": [{"parts": [{"text": "Hi"}]}]}
        request = urllib.request.Request(url, json.dumps(body | v).encode(), {"x-goog-api-key": key})
        return json.load(urllib.request.urlopen(request))["candidates"][0]["content"]["parts"][-1]["text"]
"""


@pytest.fixture
def ask_gemini(repo, provider):
    environ = speak_gemini(provider, lambda body: [{"text": "hm", "thought": True}, {"text": "30 days"}])
    repo.write("app.py", resident(GEMINI))

    def run(body, **env):
        tests = [{"name": "refund", "vars": body, "assert": [{"equals": "30 days"}]}]
        repo.write("a.yaml", {"function": "app.py:answer", "tests": tests})
        return repo.run("--budget-usd", 1, env=environ | env)

    return run


@pytest.mark.parametrize("env", [{}, {"GEMINI_API_KEY": None, "GOOGLE_API_KEY": KEY}])
def test_a_gemini_program_is_capped_priced_and_traced(ask_gemini, provider, env):
    result = ask_gemini({"generation_config": {"temperature": 0}}, **env)

    assert result.code == 0, result.output
    [call], [exchange] = provider.calls, sample(result)["exchanges"]
    assert call.path == "/v1beta/models/gemini-2.5-flash:generateContent"
    assert call.body["generationConfig"] == {"temperature": 0, "maxOutputTokens": 4096}
    assert (result.record["spend"]["tokens"], result.record["spend"]["usd"] > 0) == (provider.billed_tokens, True)
    assert (exchange["answer"], exchange["served_model"]) == ("30 days", "gemini-1")
    assert exchange["request"].endswith("[system]\nBe kind.\n\n[user]\nHi")


@pytest.mark.parametrize(
    "body",
    [
        {"tools": {"google_search": {}}},
        {"cached_content": "cachedContents/1"},
        {"contents": {"parts": {"file_data": {"file_uri": "files/1"}}}},
        {"contents": [{"parts": [{"inlineData": {"mimeType": "video/mp4", "data": "AAAA"}}]}]},
        {"generationConfig": {"response_modalities": ["IMAGE"]}},
    ],
)
def test_what_gemini_could_bill_without_limit_is_refused(ask_gemini, provider, body):
    assert ("cannot be bounded" in ask_gemini(body).cases["refund"]["reason"], provider.calls) == (True, [])


STEPS = """
    first = post("/v1/responses", {"model": "gpt-6-luna", "input": "refund", "instructions": "Old."})
    result = {"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "30 days"}
    body = {"model": "gpt-6-luna", "input": [result], "previous_response_id": ID}
    print(post("/v1/responses", body)["output"][0]["content"][0]["text"])
"""


def test_a_previous_response_is_written_out_so_that_it_is_bounded_and_cached(repo, provider):
    provider.answer = lambda call: Reply(tool_calls=[("look", {})]) if call.prompt == "refund" else call.prompt
    write_app(repo, STEPS.replace("ID", "first['id']"), {"tool_result": "look", "contains": "30 days"})

    assert (repo.run().code, repo.run().code, len(provider.calls)) == (0, 0, 2)
    sent = provider.calls[1].body
    assert sent.keys().isdisjoint({"previous_response_id", "instructions"})
    assert [item.get("type") for item in sent["input"]] == [None, "function_call", "function_call_output"]
    write_app(repo, STEPS.replace("ID", "'resp_of_yesterday'"))
    assert "this sample was not given" in repo.run().cases["refund"]["reason"]
