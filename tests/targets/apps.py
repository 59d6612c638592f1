"""Small applications for the tests. All but one use no SDK, so that they start quickly."""

import asyncio
import sys
import textwrap

import psutil

CLIENT = """
import json, os, socket, sys


def post(path, body, key=None, headers=""):
    host, port = os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://").split(":")
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.0\\r\\nAuthorization: Bearer {key or os.environ['OPENAI_API_KEY']}\\r\\n{headers}"
    with socket.create_connection((host, port)) as server:
        server.sendall(f"{head}Content-Length: {len(data)}\\r\\n\\r\\n".encode() + data)
        return json.loads(server.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2])

def ask(text, model="claude-haiku-5-5", **settings):
    body = {"model": model, "max_tokens": 50, "messages": [{"role": "user", "content": text}], **settings}
    return post("/v1/messages", body)["content"][0]["text"]

VARS = json.load(sys.stdin)
"""

STREAMING_APP = """
    import os, anthropic, openai
    from policy import TEXT

    model, turns = os.environ["APP_MODEL"], [{"role": "user", "content": f"Say this again: {TEXT}"}]
    with anthropic.Anthropic().messages.stream(model=model, max_tokens=20, messages=turns) as stream:
        print("".join(stream.text_stream))
    client = openai.OpenAI()
    with client.responses.stream(model=model, max_output_tokens=20, input=turns) as stream:
        print("".join(event.delta for event in stream if event.type == "response.output_text.delta"))
    chunks = client.chat.completions.create(model=model, max_completion_tokens=20, messages=turns, stream=True)
    print("".join(chunk.choices[0].delta.content or "" for chunk in chunks))
"""


def program(source):
    return CLIENT + textwrap.dedent(source)


def write_suite(repo, *checks, command=(sys.executable, "app.py"), path="app.promptci.yaml", **settings):
    test = {"name": "refund", "vars": {"ticket": "refund"}, "assert": list(checks) or [{"contains": "30 days"}]}
    repo.write(path, {"command": list(map(str, command)), "tests": [test]} | settings)


RESIDENT_CLIENT = """
import json, os, sys, time, urllib.request


def ask(text):
    body = {"model": "claude-haiku-5-5", "max_tokens": 50, "messages": [{"role": "user", "content": text}]}
    with urllib.request.urlopen(urllib.request.Request(URL, json.dumps(body).encode(), HEADERS)) as reply:
        return json.load(reply)["content"][0]["text"]

URL, HEADERS = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
"""


def resident(source):
    """For a program that stays running. It reads its address and key once, as it is imported."""
    return RESIDENT_CLIENT + textwrap.dedent(source)


def tickets(count):
    return [{"name": f"t{n}", "vars": {"ticket": f"<{n}>"}, "assert": [{"contains": f"<{n}>"}]} for n in range(count)]


def calls_of(result, side="head"):
    """What the model answered to each case's calls."""
    samples = {name: case[side]["answers"][0]["sample"] for name, case in result.cases.items()}
    return {name: [call["answer"] for call in sample["exchanges"]] for name, sample in samples.items()}


def meeting(provider, count, word="!"):
    """The model answers calls with that word only once so many are waiting, which proves that they run together."""
    waiting, full = [], asyncio.Event()

    async def answer(call):
        if word in call.prompt:
            waiting.append(call)
            if len(waiting) >= count:
                full.set()
            await asyncio.wait_for(full.wait(), 20)
        return call.prompt

    provider.answer = answer


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE  # A container may never collect the dead.
    except psutil.NoSuchProcess:
        return False


def write_app(repo, source, *checks, **settings):
    repo.write("app.py", program(source))
    write_suite(repo, *checks, **settings)


def sample(result, side="head"):
    return result.cases["refund"][side]["answers"][0]["sample"]


def assert_regressed(result, sent="30 days"):
    """The base sent that text and the head "a while", and the prompt diff shows it."""
    assert (result.code, set(result.changes.values())) == (1, {"regressed"}), result.output
    changes = [(change["before"], change["after"]) for change in result.record["prompt_changes"]]
    assert any(sent in before and "a while" in after for before, after in changes)
