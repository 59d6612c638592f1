import signal
import sys

import pytest

from tests.fakes.provider import http_error
from tests.targets.apps import is_running, write_app
from tests.waiting import wait_until


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("ask('refuse this')", "no such thing"),
        ("ask('x', tools=[{'type': 'web_search_20250305'}])", "cannot be bounded"),
        ("ask('x', model=None)", "names no model"),
        ("post('/v1/messages', {'model': 'm'}, headers='anthropic-beta: ${HOME}\\r\\n')", "holds a `$`"),
        ("post('/v1/messages', b'[')", "not a JSON object"),
        ("post('/v1/images/generations', {})", "no `POST /v1/images/generations`"),
        ("post('/v1/messages', {}, key='its-own')", "a key of its own"),
    ],
)
def test_a_failed_call_is_an_error_even_if_the_program_hides_it(repo, provider, call, said):
    provider.answer = lambda call: http_error(400, "no such thing")
    write_app(repo, f"try: {call}\nexcept KeyError: pass\nprint('30 days')")

    result = repo.run()

    assert (result.code, result.statuses, provider.billed_tokens) == (3, {"refund": "error"}, 0)
    assert said in result.cases["refund"]["reason"]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("sys.exit(7)", "exited with code 7"),
        ("os.abort()", "killed by signal 6"),
        ("import time; time.sleep(600)", "did not finish within 2 s"),
        ("while True: print('x' * 99999)", "printed too much"),
        ("import not_installed", "examples/workflows/application.yml"),
    ],
)
def test_a_fault_is_an_error_that_is_logged_and_leaves_no_process(repo, tmp_path, ending, said):
    source = f"""
        import resource, subprocess
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        child = subprocess.Popen(["sleep", "600"], start_new_session={"sleep" in ending and sys.platform == "linux"})
        open({str(tmp_path / "pids")!r}, "w").write(f"{{os.getpid()}} {{child.pid}}")
        print("early " * 9999, "last words", file=sys.stderr, flush=True)
        print("30 days", flush=True)
        {ending}
    """
    write_app(repo, source)

    result = repo.run("--timeout", 2 if "sleep" in ending else 60)

    reason = result.cases["refund"]["reason"]
    assert (result.code, result.statuses) == (3, {"refund": "error"})
    assert (said in reason, "last words" in reason, "last words" in result.stderr) == (True, False, True)
    wait_until(lambda: not any(map(is_running, (tmp_path / "pids").read_text().split())))


def test_a_cancelled_run_leaves_no_process_and_no_checkout(chain, tmp_path):
    note, scratch = tmp_path / "pid", tmp_path / "scratch"
    scratch.mkdir()
    chain.write(
        "policy.py", f"import os, time\nprint(os.getpid(), file=open('{note}', 'w'), flush=True)\ntime.sleep(99)"
    )

    with chain.spawn("compare", env={"TMPDIR": str(scratch)}) as process:
        wait_until(lambda: process.poll() is not None or (note.exists() and note.read_text()))
        process.send_signal(signal.SIGTERM)
        process.communicate()

    assert (process.returncode, is_running(note.read_text().strip()), list(scratch.iterdir())) == (3, False, [])


@pytest.mark.parametrize(
    ("command", "said"),
    [(["no-such-program"], "application.yml"), (["python app.py"], "each argument"), (["./app.py"], "interpreter")],
)
def test_a_program_that_cannot_start_says_what_to_do(repo, command, said):
    write_app(repo, "", command=command)

    result = repo.run()

    assert (result.code, said in result.cases["refund"]["reason"]) == (3, True)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"watch": ["*.py", "src/**"]}, "`src/**` matches no file"),
        ({"watch": ["*.py", "!app.py"]}, "selects no file"),
        ({"command": ["python", "-I", "app.py"]}, "with `-I`"),
        ({"command": ["python", "app.py", "{{ ticket }}"]}, "not a template"),
    ],
)
def test_a_bad_suite_is_refused_at_its_line(repo, settings, said):
    write_app(repo, "", **settings)

    result = repo.run()

    assert (result.code, said in result.stderr, "app.promptci.yaml:" in result.stderr) == (2, True, True)
