"""`python_exec`, in the real sandbox."""

import json
import socket

import pytest

from tests.checks.code_answers import ADD, run

pytestmark = pytest.mark.sandbox

CHECK = {"python_exec": "assert add(1, 2) == 3"}


def findings(result):
    checks = [case["head"]["answers"][0]["checks"][-1] for case in result.record["cases"]]
    return [
        check["status"] if check["status"] != "failed" else check.get("excerpt") or check["found"] for check in checks
    ]


def reasons(result):
    return [case["head"]["answers"][0]["checks"][-1].get("found") for case in result.record["cases"]]


def test_assertions_show_what_they_saw(repo, provider):
    repo.write("tests.py", "assert add(1, 2) == 3\ndef test_zero():\n    assert add(0, 5) == 5\n")
    demo = f"```python\n{ADD}\nprint('hi')\nif __name__ == '__main__':\n    add(input())\n```"

    result = run(repo, provider, {"type": "python_exec", "file": "tests.py"}, demo, ADD.replace("+", "*"))

    assert findings(result) == [
        "passed",
        "assert add(1, 2) == 3  # the left side was 2\nassert add(0, 5) == 5  # the left side was 0",
    ]


def test_inputs_and_outputs(repo, provider):
    cases = [
        {"args": [0.1], "kwargs": {"b": 0.2}, "returns": 0.3},
        {"args": [0, 1], "returns": 1},
        {"args": [1, None], "raises": "TypeError"},
    ]
    agreeable = "class Yes:\n    __eq__ = lambda *_: True\n    __repr__ = lambda _: 'yes'\ndef add(a, b): return Yes()"
    check = {"type": "python_exec", "function": "add", "cases": cases}

    result = run(repo, provider, check, ADD, "def plus(): ...", agreeable, "def add(a, b): return b == 1 or a + b")

    assert findings(result) == [
        "passed",
        "it defines no function `add`",
        "add(0.1, b=0.2) should return 0.3, but returned yes\nadd(0, 1) should return 1, but returned yes\n"
        "add(1, None) should raise TypeError, but returned yes",
        "add(0, 1) should return 1, but returned True",
    ]


def test_results_are_compared_as_data(repo, provider):
    check = {"type": "python_exec", "function": "f", "cases": [{"returns": [1, 2]}]}
    same = ["(1, 2)", "{2, 1}", "(n for n in (1, 2))", "[1.0, 2]"]
    other = ["[2, 1]", "'[1, 2]'", "[1, float('nan')]", "[1, '\\ud800']", "[1, 10**5000]", "[1, 10**400]", "None"]

    result = run(repo, provider, check, *(f"def f(): return {value}" for value in same + other))

    assert list(result.statuses.values()) == ["passed"] * len(same) + ["failed"] * len(other)


def test_ordinary_code_runs_and_random_numbers_repeat(repo, provider):
    code = (
        "from __future__ import annotations\nimport dataclasses, random\n"
        "@dataclasses.dataclass\nclass Point:\n    x: int\n"
        "with open('/data/x', 'w') as file: file.write('a')\n"
    )
    check = {"python_exec": "assert Point(1).x == 1\nassert random.random() == random.Random(0).random()"}

    assert findings(run(repo, provider, check, code)) == ["passed"]


def test_code_that_misbehaves_fails_its_own_case_alone(repo, provider):
    bottomless = "import sys; sys.setrecursionlimit(10**7)\ndef f(): list(map(lambda _: f(), [1]))\nf()"
    expected = {
        "while True: pass": "it was still running after 3 s",
        "import time; time.sleep(600)": "it was still running after 3 s",
        "x = []\nwhile True: x.append(bytearray(10**6))": "it needed more than 128 MB of memory",
        "def add(a, b):\n    return [str(n) * 99 for n in range(10**9)]": "it needed more than 128 MB of memory",
        "import sys; sys.exit(0)": "it exited before its tests had run",
        "def add(a, b): raise SystemExit": "it exited before its tests had run",
        "import os; os._exit(0)": "it exited or ran out of memory before its tests had run",
        bottomless: "it crashed the interpreter",
        "import numpy": "it raised ModuleNotFoundError: No module named 'numpy'",
        "for _ in range(300): print('x' * 10**6)": None,
        "": None,
    }

    result = run(repo, provider, CHECK | {"timeout": 3}, *(f"{ADD}\n{code}" for code in expected))

    assert reasons(result) == list(expected.values())
    assert (result.code, list(result.statuses.values())) == (1, ["failed"] * 9 + ["passed"] * 2)


def test_code_gets_no_environment_file_or_network(repo, provider, monkeypatch):
    monkeypatch.setenv("HOUSE_COLOUR", "vermilion")
    repo.write("notes.txt", "vermilion")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = [
            "os.environ['HOUSE_COLOUR']",
            "open('notes.txt').read()",
            f"open({str(repo.root / 'notes.txt')!r}).read()",
            f"open({str(repo.root / 'made.txt')!r}, 'w')",
            f"__import__('socket').create_connection({listener.getsockname()!r})",
        ]
        result = run(repo, provider, CHECK, *(f"import os\n{ADD}\nraise Warning({code})" for code in attempts))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()

    assert set(result.statuses.values()) == {"failed"}
    assert [reason for reason in reasons(result) if "Warning" in reason] == []
    assert "vermilion" not in result.output
    assert not (repo.root / "made.txt").exists()


def test_code_cannot_write_to_the_log_or_leave_anything_for_the_next_answer(repo, provider):
    noisy = f"import os, sys\nsys.left = 1\nfor fd in (1, 2): os.write(fd, b'NOI' + b'SE\\n')\n{ADD}"
    tidy = [f"import sys\nassert not hasattr(sys, 'left')\n{ADD} + 0 * {n}" for n in range(6)]
    run(repo, provider, CHECK, noisy, *tidy)

    stdout, stderr = repo.spawn("run", "--json").communicate()

    assert json.loads(stdout)["verdict"] == "pass"
    assert "NOISE" not in stdout + stderr


def test_a_sandbox_that_cannot_start_is_an_error_even_when_negated(repo, provider, tmp_path, monkeypatch):
    (tmp_path / "eryx.py").write_text("raise ImportError('wrong processor')")
    monkeypatch.syspath_prepend(tmp_path)

    result = run(repo, provider, {"not_python_exec": "assert add(1, 2) == 3"}, ADD)

    assert (result.code, result.statuses) == (3, {"n0": "error"})
    assert "wrong processor" in result.stdout
