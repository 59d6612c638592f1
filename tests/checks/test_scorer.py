import pytest

from tests.checks.table import SUITE, assert_graded, assert_refused, write_suite

SCORERS = """
    import os, time

    def returns(answer):
        return eval(answer)

    async def sees_vars(answer, vars):
        print("noise on standard output")
        return answer == f"A{vars['n']}"

    def asserts(answer):
        assert answer == "good", "not good"
        return True

    def secrets(answer):
        return [name for name, value in os.environ.items() if "dummy-" in value] == [] or "it saw a secret"
"""


def test_what_a_scorer_returns(repo, provider, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-github-token-0123456789")
    repo.write("scorers.py", SCORERS)
    returns = "python: scorers.py:returns"
    rows = [
        ("python: scorers.py:sees_vars", "A0", "passed"),
        ("python: scorers.py:sees_vars", "A0", "failed", "Expected to pass `scorers.py:sees_vars`", "returned False"),
        ("python: scorers.py:asserts", "bad", "failed", "not good"),
        ("python: scorers.py:secrets", "x", "passed"),
        (returns, "0.5", "passed", "it scored 0.5"),
        (returns, "0.49", "failed"),
        (returns, "4", "error", "set `threshold`"),
        (f"{{{returns}, threshold: 4}}", "4", "passed"),
        (f"{{{returns}, threshold: 4}}", "3", "failed", "at least 4"),
        (returns, "'too curt'", "failed", "too curt"),
        (returns, "True, 'fine'", "passed", "fine"),
        (returns, "0.2, 'thin'", "failed", "it scored 0.2: thin"),
        (returns, "{'pass': False, 'score': 1, 'reason': 'rude'}", "failed", "rude"),
        (returns, "{'score': 0.9}", "passed"),
        (f"not_{returns}", "False", "passed"),
        *[
            (check, text, "error")
            for text in ("None", "''", "[]", "{'ok': True}", "{'pass': 'no'}", "float('nan')", "10**400", "object()")
            for check in (returns, f"not_{returns}")
        ],
        (f"not_{returns}", "1 / 0", "error", "ZeroDivisionError", "scorers.py:4"),
        (returns, "os._exit(0)", "error"),
    ]
    assert_graded(repo, provider, rows)


def test_a_scorer_that_hangs_is_an_error_for_its_case_alone(repo, provider):
    repo.write("scorers.py", SCORERS)
    rows = [("python: scorers.py:returns", "True", "passed"), ("python: scorers.py:returns", "time.sleep(99)")]
    rows[1] += ("error", "did not finish")
    assert_graded(repo, provider, rows, "--timeout", 2)


def test_a_scorer_that_cannot_be_loaded_is_refused_before_any_call(repo, provider):
    repo.write("scorers.py", SCORERS)
    repo.write("broken.py", "def f(:")
    rows = [
        ("python: scorers.py:retruns", "`returns`"),
        ("python: gone.py:f", "gone.py"),
        ("python: broken.py:f", "SyntaxError"),
        ("python: len(output) > 3", "file.py:name"),
    ]
    assert_refused(repo, provider, rows)


def test_each_side_runs_its_own_code_and_an_imported_module_counts(repo, provider):
    repo.write("rules/limits.py", "LONGEST = 10")
    repo.write("score.py", "from rules.limits import LONGEST\ndef short(answer): return len(answer) <= LONGEST")
    write_suite(repo, ["python: score.py:short", "contains: Q"])
    repo.commit()

    repo.write("other.py", "LONGEST = 1")
    assert repo.compare().changes == {"t0": "unchanged", "t1": "unchanged"}
    repo.write("rules/limits.py", "LONGEST = 1")
    assert repo.compare().changes == {"t0": "regressed", "t1": "unchanged"}


def test_a_variable_that_only_the_scorer_reads_changes_the_case(repo, provider):
    repo.write("score.py", "def right(answer, vars): return answer == vars['want']")
    write_suite(repo, ["python: score.py:right"], head="vars: {want: Q0}")
    repo.commit()
    repo.edit(SUITE, "want: Q0", "want: other")

    assert repo.compare().changes == {"t0": "regressed"}


@pytest.mark.parametrize("path", ["f'want/{vars[\"id\"]}.txt'", "Path('want', vars['id'] + '.txt')", "vars['file']"])
def test_a_data_file_whose_path_is_made_at_run_time_changes_the_case(repo, provider, path):
    repo.write("score.py", f"from pathlib import Path\ndef right(answer, vars): return answer == open({path}).read()")
    repo.write("want/a.txt", "Q0")
    write_suite(
        repo, ["python: score.py:right"], head="vars: {id: a, file: want/a.txt}" if "file" in path else "vars: {id: a}"
    )
    repo.commit()
    repo.write("README.md", "Hello")
    assert repo.compare().changes == {"t0": "unchanged"}

    repo.write("want/a.txt", "other")

    assert repo.compare().changes == {"t0": "regressed"}
