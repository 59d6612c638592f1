"""promptfoo's configs through the command line. That promptfoo agrees is the business of test_differential.py."""

import re
import sys
from collections import Counter

import pytest

from tests.fakes.provider import FakeProvider, Reply
from tests.promptfoo.configs import ALIKE, CHAT, CONFIG, answer, write

CONTAINS = {"type": "contains", "value": "Paris"}


def config(**keys):
    tests = [{"description": "capital", "vars": {"city": "Paris"}, "assert": [CONTAINS]}]
    return {"prompts": ["Say {{ city }}"], "providers": [CHAT], "tests": tests} | keys


def checked_by(*checks, **keys):
    return config(tests=[{"description": "capital", "vars": {"city": "Paris"}, "assert": list(checks), **keys}])


def run(repo, data):
    repo.write(CONFIG, data)
    return repo.promptci("run", CONFIG, "--json")


@pytest.mark.parametrize(
    ("name", "passed", "failed"),
    [
        *(("rules", 832, 1044), ("python", 10, 14), ("judged", 8, 8), ("prompts", 28, 27)),
        *(("providers", 21, 14), ("test files", 7, 3), ("programs", 3, 3)),
    ],
)
def test_as_many_cases_pass_as_in_promptfoo(name, passed, failed, repo, provider):
    provider.answer = answer
    cases = repo.promptci("run", write(repo, ALIKE[name]), "--json", "--budget-tokens", 10**8).record["cases"]
    assert Counter(case["status"] for case in cases) == {"passed": passed, "failed": failed}


@pytest.mark.parametrize("check", [CONTAINS, {"type": "javascript", "value": "output.includes(context.vars.city)"}])
def test_a_harmful_edit_to_one_of_two_prompts_is_a_regression_with_its_diff(check, repo, provider):
    repo.write(CONFIG, checked_by(check) | {"prompts": ["file://a.txt", "Name {{ city }}"]})
    repo.write("a.txt", "Say {{ city }}")
    repo.commit()
    repo.write("a.txt", "Say banana")
    done = repo.promptci("compare", CONFIG, "--base", "main", "--json")
    assert (done.code, done.changes) == (1, {"capital [a.txt]": "regressed", "capital [prompt 2]": "unchanged"})
    [change] = done.record["prompt_changes"]
    assert (change["path"], change["before"], change["after"]) == ("a.txt", "Say {{ city }}", "Say banana")


@pytest.mark.parametrize(
    ("data", "line", "said"),
    [
        (checked_by({"type": "bleu", "value": "x"}), "type: bleu", "cannot run promptfoo's `bleu` check"),
        (checked_by({"type": "javascript", "value": "file://node.js"}), "node.js", "needs Node"),
        (checked_by({"type": "contains", "value": "{{ unset }}"}), "unset", "is empty"),
        (checked_by({"type": "contains", "value": "{{ env.HOME }}"}), "env.HOME", "reads the environment"),
        (checked_by(CONTAINS, options={"storeOutputAs": "x"}), "storeOutputAs", "another's answer"),
        (checked_by(CONTAINS, providerOutput="Paris"), "providerOutput", "`test_command`"),
        (checked_by(CONTAINS, vars={"city": "{{ env.OPENAI_API_KEY }}"}), "Say", "reads the environment"),
        (config(prompts=["{{ env['OPENAI_API_KEY'] }}"]), "env[", "reads the environment"),
        (config(prompts=["{{ city | title }}"]), "title", "the filter `title`"),
        (config(prompts=["file://../../outside.txt"]), "outside", "outside"),
        (config(providers=["file://node.js"]), "node.js", "not Python"),
        (config(providers=["bedrock:some-model"]), "bedrock", "under `providers:` in promptci.yaml"),
        (config(providers=[{"id": CHAT, "config": {"mcp": {"enabled": True}}}]), "mcp", "cannot run `mcp`"),
        (config(providers=[{"id": "http", "config": {"url": "http://localhost:9/"}}]), "url:", "add `command:"),
        (config(providers=[{"id": "exec:ls", "config": {"basePath": ".."}}]), "basePath", "another folder"),
        (config(env={"OPENAI_BASE_URL": "http://127.0.0.1:9"}), "BASE_URL", "may not set"),
        (config(extensions=["file://node.js:hook"]), "extensions", "`test_command`"),
        (config(tests=["huggingface://datasets/a/b"]), "huggingface", "commit a copy"),
        (config(tests=[{"$ref": "#/tests"}]), "prompts", "never end"),
    ],
)
def test_what_cannot_be_run_is_named_at_its_line(data, line, said, repo, provider):
    repo.write("node.js", "const fs = require('fs');")
    done = run(repo, data)
    number = next(n for n, text in enumerate(repo.read(CONFIG).split("\n"), 1) if line in text)
    assert (done.code, provider.calls) == (2, [])
    assert f"{CONFIG}:{number}:" in done.stderr
    assert said in done.stderr


def test_a_server_that_the_config_names_gets_no_key_until_promptci_yaml_gives_it_one(repo, provider, monkeypatch):
    with FakeProvider() as other:
        settings = {"apiBaseUrl": f"{other.url}/v1", "apiKeyEnvar": "OPENAI_API_KEY"}
        data = config(providers=[{"id": "openai:chat:small", "config": settings}])
        assert run(repo, data).statuses == {"capital": "passed"}
        assert "dummy" not in str(other.calls[0].headers)

        monkeypatch.setenv("OWN_KEY", "own-key-0123456789")
        repo.write("promptci.yaml", {"providers": {"own": {"base_url": f"{other.url}/v1", "key_variable": "OWN_KEY"}}})
        assert run(repo, data | {"prompts": ["Name {{ city }}"]}).code == 0
        assert other.calls[1].headers["Authorization"] == "Bearer own-key-0123456789"
    assert not provider.calls


def test_a_far_server_has_to_be_in_promptci_yaml(repo):
    repo.write(CONFIG, config(providers=[{"id": CHAT, "config": {"apiBaseUrl": "https://llm.example.invalid/v1"}}]))
    done = repo.promptci("check", CONFIG)
    assert done.code == 2
    assert "base_url: https://llm.example.invalid/v1" in done.stderr


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("(() => { while (true); })()", "did not finish"),
        ("(() => { const all = []; while (true) all.push(new ArrayBuffer(1e8)); })()", "did not finish"),
        ("try { process.env } catch {}\nreturn false", "uses `process`"),
    ],
)
def test_javascript_that_the_engine_cannot_finish_is_an_error_even_negated(code, said, repo, provider, monkeypatch):
    monkeypatch.setattr("promptci.workspace.javascript._SECONDS", 0.2)
    done = run(repo, checked_by({"type": "not-javascript", "value": code}, CONTAINS))
    assert done.statuses == {"capital": "error"}
    assert said in done.stdout


@pytest.mark.parametrize("code", ["file://judge.py", "import os\nreturn not os.getenv('OPENAI_API_KEY')"])
def test_a_python_check_that_skips_itself_for_lack_of_a_key_does_not_pass(code, repo, provider):
    repo.write("judge.py", "import os\nKEY = os.environ.get('OPENAI_API_KEY')\nget_assert = lambda *_: not KEY")
    done = run(repo, checked_by({"type": "python", "value": code}))
    assert done.statuses == {"capital": "error"}
    assert "looks for an API key" in done.stdout


def test_stray_keys_and_tests_with_no_check_are_notices(repo, provider):
    done = run(repo, config(version=2, tests=[{"vars": {"city": "Paris"}, "asserts": [CONTAINS]}]))
    notices = "\n".join(done.record["notices"])
    assert all(text in notices for text in ("`version` means nothing", "`asserts` means nothing", "not tested (1)"))


def test_an_empty_answer_does_not_pass_for_lacking_a_text(repo, provider):
    provider.answer = lambda call: Reply("")
    assert run(repo, checked_by({"type": "not-contains", "value": "x"})).statuses == {"capital": "failed"}


def test_an_alias_is_named_at_its_line_and_pinned_in_place(repo, provider):
    repo.write(CONFIG, config(providers=["openai:chat:gpt-5.5"]))
    refused = repo.promptci("check", CONFIG, "--require-pinned").stderr
    assert f"{CONFIG}:4:" in refused
    assert "write `openai:chat:gpt-5.5-2026-04-23`" in refused
    repo.promptci("models", "--pin", CONFIG)
    assert repo.promptci("check", CONFIG, "--require-pinned").code == 0


def test_one_model_for_all_leaves_one_case(repo, provider):
    repo.write(CONFIG, config(providers=[CHAT, "anthropic:claude-haiku-5-5"]))
    [case] = repo.promptci("run", CONFIG, "--json", "--model", "ollama/small").record["cases"]
    assert (case["model"], case["status"]) == ("ollama/small", "passed")


def test_a_local_http_provider_is_started_and_its_reply_transformed(repo, provider):
    server = """
        import http.server, json, os

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"said": [self.path, self.headers["x-city"], asked["q"]]}).encode())

        http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
    """
    repo.write("server.py", server)
    settings = {
        "url": "http://localhost:3000/chat",
        "method": "POST",
        "headers": {"X-City": "{{ city }}"},
        "body": {"q": "{{ prompt }}"},
        "transformResponse": "json.said.join(' ')",
        "command": [sys.executable, "server.py"],
        "unmetered": True,
    }
    data = checked_by({"type": "equals", "value": "/chat Paris Say Paris"})
    assert run(repo, data | {"providers": [{"id": "http", "config": settings}]}).statuses == {"capital": "passed"}


def test_a_test_with_no_check_is_not_counted_as_passing(repo, provider):
    tests = [{"vars": {"city": "Paris"}, "assert": [CONTAINS]}, {"vars": {"city": "Rome"}}]
    repo.write(CONFIG, config(tests=tests))
    repo.commit()
    repo.write(CONFIG, config(tests=tests, prompts=["Name {{ city }}"]))
    done = repo.promptci("compare", CONFIG, "--base", "main")
    assert re.search(r"Passing +1/1 +1/1", done.stdout), done.output
