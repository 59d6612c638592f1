import signal
import sys

import pytest

from tests.targets.apps import assert_regressed, calls_of, is_running, meeting, resident, tickets
from tests.waiting import wait_until

SERVER = """
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, reply = answer(self)
        self.send_response(status); self.end_headers(); self.wfile.write(json.dumps(reply).encode())

    def do_GET(self):
        LOOKS.append(self.path)
        self.send_response(200 if len(LOOKS) > 2 else 503); self.end_headers()

LOOKS = []
ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
CHAIN = "def answer(r): return 200, {'reply': ask(ask(r.body['ticket']) + '!')}"


def write(repo, source, tests=None, **service):
    repo.write("app.py", resident(source) + SERVER)
    service = {"command": [sys.executable, "app.py"], "path": "/chat", "answer": "$.reply"} | service
    repo.write("app.promptci.yaml", {"service": service, "tests": tests or tickets(6)})


@pytest.mark.parametrize("keeps_tickets", [True, False])
def test_each_call_is_charged_to_its_sample_whether_or_not_the_service_passes_tickets_on(repo, provider, keeps_tickets):
    write(repo, CHAIN, **({} if keeps_tickets else {"command": ["env", "PROMPTCI_TICKETS=", sys.executable, "app.py"]}))
    meeting(provider, 6 if keeps_tickets else 1)

    result = repo.run("--no-cache")

    assert (result.code, calls_of(result)) == (0, {f"t{n}": [f"<{n}>", f"<{n}>!"] for n in range(6)})
    assert (len(provider.calls), result.record["spend"]["tokens"]) == (12, provider.billed_tokens)


def test_each_side_starts_its_own_and_leaves_nothing_running(repo, provider, tmp_path):
    source = f"""
        import policy, subprocess
        print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=open({str(tmp_path / "pids")!r}, "a"))
        def answer(r): return 200, dict(reply=ask(policy.TEXT))
    """
    write(repo, source, [{"name": "refund", "assert": [{"contains": "30 days"}]}])
    repo.write("policy.py", "TEXT = '30 days'")
    repo.commit()
    repo.write("policy.py", "TEXT = 'a while'")

    assert_regressed(repo.compare())
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 4
    wait_until(lambda: not any(map(is_running, pids)))


def test_the_request_is_made_as_the_suite_says_once_the_service_is_ready(repo, provider):
    source = "def answer(r): ask('x'); return 200, [r.path, r.headers['x-user'], r.body, LOOKS, sys.argv[1].isdigit()]"
    test = {"name": "a", "vars": {"q": 'say "hi"', "n": [1, 2]}, "assert": ["is_json"]}
    request = {"path": "v{{ n[0] }}/chat", "headers": {"X-User": "u{{ n[1] }}"}, "body": {"m": ["{{ q }}", "{{ n }}"]}}
    write(repo, source, [test], command=[sys.executable, "app.py", "{port}"], answer=None, ready="/up", **request)

    text = repo.run().cases["a"]["head"]["answers"][0]["sample"]["text"]

    assert text == '["/v1/chat", "u2", {"m": ["say \\"hi\\"", [1, 2]]}, ["/up", "/up", "/up"], true]'


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("return 500, {}", "`POST /chat` with status 500"),
        ("return 200, {'other': 1}", "nothing at `$.reply`"),
        ("os._exit(4)", "exited with code 4"),
    ],
)
def test_a_bad_reply_or_a_crash_costs_one_sample(repo, provider, fault, said):
    write(
        repo, f"def answer(r):\n  if (text := ask(r.body['ticket'])) == '<3>': {fault}\n  return 200, dict(reply=text)"
    )

    result = repo.run()

    assert result.statuses == {f"t{n}": "error" if n == 3 else "passed" for n in range(6)}
    assert said in result.cases["t3"]["reason"]


@pytest.mark.parametrize(
    ("start", "said"), [("time.sleep(600)", "did not listen on the port in `PORT`"), ("sys.exit(2)", "with code 2")]
)
def test_one_that_never_becomes_ready_is_an_error_with_its_output(repo, provider, monkeypatch, start, said):
    monkeypatch.setattr("promptci.targets.meter._LEAST_START_SECONDS", 0)
    write(repo, f"print('waiting for the database', flush=True); {start}")

    result = repo.run("--timeout", 2 if "sleep" in start else 60)

    assert (result.code, result.stderr.count("│ waiting for the database")) == (3, 1)
    assert all(said in case["reason"] for case in result.cases.values())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("when", ["starting", "answering"])
def test_nothing_is_left_running_after_a_cancellation(repo, provider, tmp_path, ending, when):
    note = tmp_path / "pid"
    hang = f"print(os.getpid(), file=open({str(note)!r}, 'w'), flush=True); time.sleep(600)"
    write(repo, hang if when == "starting" else f"def answer(r): {hang}")

    with repo.spawn("run") as process:
        wait_until(lambda: process.poll() is not None or (note.exists() and note.read_text()))
        process.send_signal(ending)
        process.communicate()

    wait_until(lambda: not is_running(note.read_text()))
