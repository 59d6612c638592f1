"""`python_syntax`, and what `python_exec` refuses before any call."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptci.checks.families.code import PythonSyntax
from promptci.checks.python.extraction import extract_code
from promptci.core.sample import Sample
from tests.checks.code_answers import ADD, run

IN_DOCSTRING = 'def add(a, b):\n    """Use:\n    ```python\n    add(1, 2)\n    ```\n    """'


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (ADD, ADD),
        (f"Sure:\n```python\n{ADD}\n```\nIt adds.", ADD),
        (f"```\n{ADD}\n```", ADD),
        (f"```python\n{ADD}```", ADD),
        (f"```python\n{ADD}", ADD),
        (f"~~~Py title=a.py\n{ADD}\n~~~".replace("\n", "\r\n"), ADD),
        ("1. Write:\n   ```python\n   def add(a, b):\n       return a + b\n   ```", ADD),
        (f"```bash\npip install x\n```\n```python\n{ADD}\n```\nOutput:\n```\n3 apples\n```", ADD),
        (f"```python\nimport re\n```\n```python\n{ADD}\n```\n```python\nadd(input())\n```", f"import re\n\n{ADD}"),
        (f"```python\n>>> add(1, 2)\n```\n```python\n{ADD}\n```\n```python\ndef test_add(): ...\n```", ADD),
        (IN_DOCSTRING, IN_DOCSTRING),
        (f"```python\n{IN_DOCSTRING}\n```", IN_DOCSTRING),
        ("```js\nadd(1, 2)\n```", ""),
    ],
)
def test_code_is_found(answer, code):
    assert extract_code(answer) == code


@given(st.lists(st.sampled_from(["```", "python", "\n", "def f():", " ", "(", "\0", "~~~", "é", "return"])))
def test_any_answer_gets_a_grade(pieces):
    assert not PythonSyntax(value=["absent"]).apply(Sample(text="".join(pieces))).holds


def test_only_real_code_is_valid_python(repo, provider):
    wrong = ["Sorry", "Answer: no", '{"a": 1}', "# later", "return 1", "def add(:", "(" * 500, "I cannot do that."]

    result = run(repo, provider, "python_syntax", ADD, "print(1)", *wrong)

    assert list(result.statuses.values()) == ["passed"] * 2 + ["failed"] * len(wrong)


def test_a_required_function_must_be_defined(repo, provider):
    cart = "\nclass Cart:\n    def total(self): ..."

    result = run(repo, provider, {"python_syntax": ["add", "Cart.total"]}, ADD + cart, f"def plus(): add(){cart}")

    assert result.statuses == {"n0": "passed", "n1": "failed"}
    assert "defines `plus`, `Cart.total`" in result.stdout


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "no assertion would run"),
        ({"value": "add(1, 2) == 3"}, "no assertion would run"),
        ({"value": "def check():\n  assert add(1, 2) == 3"}, "no assertion would run"),
        ({"value": "assert add(1, 2) =="}, "does not compile"),
        ({"value": "import pytest\nassert add(1, 2) == 3"}, "import `pytest`"),
        ({"file": "gone.py"}, "no file `gone.py`"),
        ({"function": "add"}, "go together"),
        ({"function": "add", "cases": [{"args": [1]}]}, "either `returns` or `raises`"),
        ({"value": "assert add(1, 2) == 3"}, "needs the `sandbox` extra"),
    ],
)
def test_a_check_that_cannot_run_is_refused_before_any_call(repo, provider, monkeypatch, options, said):
    monkeypatch.setitem(sys.modules, "eryx", None)

    result = run(repo, provider, {"type": "python_exec", **options}, ADD)

    assert (result.code, provider.calls) == (2, [])
    assert said in result.stderr


def test_without_the_sandbox_a_suite_is_still_valid_and_its_other_cases_run(repo, provider, monkeypatch):
    monkeypatch.setitem(sys.modules, "eryx", None)
    checks = {"code": {"python_exec": "assert add(1, 2) == 3"}, "words": {"contains": "words"}}
    tests = [{"name": name, "prompt": name, "assert": [check]} for name, check in checks.items()]
    repo.write("a.promptci.yaml", {"model": "claude-haiku-5-5", "tests": tests})
    repo.commit()

    assert [repo.promptci(*line.split()).code for line in ("check", "compare", "run -k words", "run")] == [0, 0, 0, 2]
