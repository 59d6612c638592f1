"""What the user's code prints as it fails goes to the log. A report gets only what cannot be a secret."""

import pytest

from tests.targets.apps import write_app, write_suite

UNKNOWN = {
    "NOTIFY": "https://hooks.example.invalid/T01/B02/xK9mQ2vL",
    "STRIPE": "sk_live_4eC39HqL",
    "DB": "open sesame",
}
REPORTS = ["--junit", "out/junit.xml", "--markdown", "out/summary.md", "--html", "out/report.html"]


def published(repo, result):
    files = [*(repo.root / "out").glob("*"), *(repo.root / ".promptci").glob("*")]
    return result.stdout + "".join(path.read_text(errors="replace") for path in files)


@pytest.mark.parametrize(
    "crash",
    [
        "sys.exit(f'bad settings: {SETTINGS}')",
        "raise RuntimeError(f'bad settings: {SETTINGS}')",
        "raise RuntimeError('bad settings:\\n' + '\\n'.join(SETTINGS))",
        "print(*SETTINGS, sep='\\n', file=sys.stderr, flush=True); os._exit(1)",
    ],
)
@pytest.mark.parametrize("kind", ["command", "scorer", "prompt_function", "import"])
def test_a_secret_of_any_name_reaches_the_log_and_no_report(repo, provider, kind, crash):
    start = f"import os, sys\nSETTINGS = [os.environ[name] for name in {list(UNKNOWN)}]\n"
    repo.write("app.py", start + (crash if kind in ("command", "import") else f"def f(*_): {crash}"))
    test = {"name": "a", "assert": [{"python": "app.py:f"} if kind != "prompt_function" else {"contains": "a"}]}
    prompt = {"prompt_function": "app.py:f"} if kind == "prompt_function" else {"prompt": "Hello"}
    repo.write("app.promptci.yaml", {"model": "gpt-6-luna", **prompt, "tests": [test]})
    if kind == "command":
        write_suite(repo)

    result = repo.run(*REPORTS, env=UNKNOWN)

    log = [line for line in result.stderr.splitlines() if line.startswith("│")]
    rest = "\n".join(line for line in result.stderr.splitlines() if line not in log) + published(repo, result)
    assert result.code in (2, 3)
    assert "log has the rest" in rest
    assert [value for value in UNKNOWN.values() if value in rest] == []
    assert all(value in "".join(log) for value in UNKNOWN.values())


def test_an_exception_25_frames_deep_is_named_with_its_place(repo, provider):
    calls = "".join(f"def step_{n}(): return step_{n + 1}()\n" for n in range(25))
    repo.write("app.py", f"{calls}def step_25(): raise LookupError(f'no such order: {{6 * 7}}')\nstep_0()")
    write_suite(repo)

    result = repo.run("--markdown", "comment.md")

    assert "LookupError: no such order: … (at `app.py:26`)" in repo.read("comment.md")
    assert "│ LookupError: no such order: 42" in result.stderr


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("TypeError: cart is empty\n    at pay (file://$PWD/app.js:3:9)\n", "TypeError: cart is empty (at `app.js:3`)"),
        ("Error: no hunter2\n    at node:fs:1:1\n    at $PWD/app.js:7:1\n", "code 1: Error (at `app.js:7`)"),
        ("Error: Cannot find module 'left-pad'\n", "Error: Cannot find module 'left-pad'"),
        ('  File "app.js", line 1\nhunter2\n', "an exception (at `app.js:1`)"),
    ],
)
def test_other_languages_errors_are_named_too(repo, provider, printed, shown):
    repo.write("app.js", "throw new TypeError('cart is empty')")
    repo.write("fail.sh", f"cat >&2 <<END\n{printed}END\nexit 1")
    write_suite(repo, command=["sh", "fail.sh"])

    reason = repo.run().cases["refund"]["reason"]

    assert (shown in reason, "hunter2" in reason) == (True, False)


def test_the_log_has_no_known_secret_no_workflow_command_and_no_repeats(repo, provider):
    tests = [{"name": f"c{n}", "vars": {"n": n}, "assert": [{"contains": "a"}]} for n in range(3)]
    write_app(repo, "sys.exit('::error::boom ##[error] ' + os.environ['REDIS_PWD'])", tests=tests)

    log = repo.run(env={"REDIS_PWD": "tr0ub4dor&"}).stderr

    assert (log.count("boom"), "tr0ub4dor" in log, "\n::error" in log, "##[" in log) == (1, False, False, False)
