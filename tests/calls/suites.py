"""Small suites for the tests of the call path."""

MODELS = ["claude-haiku-5-5", "gpt-6-luna", "ollama/small"]


def write_suite(repo, cases, path="s.promptci.yaml", model="gpt-6-luna", check=None, text="", **settings):
    """Case N asks `case N.`, and passes on an answer that repeats it, as the fake's does."""
    tests = [
        {"name": f"c{n}", "vars": {"n": str(n)}, "assert": [check or {"contains": f"case {n}."}]} for n in range(cases)
    ]
    repo.write(path, {"model": model, "max_tokens": 40, "prompt": "case {{ n }}." + text, **settings, "tests": tests})


def reasons(result):
    return {case["reason"] for case in result.record["cases"] if case.get("reason")}
