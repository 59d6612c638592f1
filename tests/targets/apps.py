"""Small applications for the tests. All but one use no SDK, so that they start quickly."""

import sys
import textwrap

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
