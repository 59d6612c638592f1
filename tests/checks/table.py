"""Grader many answers in one run of the command line."""

SUITE = "a.promptci.yaml"
MODEL = "claude-haiku-5-5"


def write_suite(repo, checks, head="", model=MODEL, path=SUITE):
    """One test for each check, which is YAML text as a user would type it on one line."""
    tests = "".join(
        f"  - name: t{n}\n    vars: {{n: {n}}}\n    assert:\n      - {check}\n" for n, check in enumerate(checks)
    )
    repo.write(path, f'model: {model}\nprompt: "Q{{{{ n }}}}"\n{head}\ntests:\n{tests}'.encode())


def last_check(case):
    return case["head"]["answers"][0]["checks"][-1]


def grade(repo, provider, rows, *arguments, helper=None, **suite):
    """The result of each `(check, answer, ...)` row. `helper` answers judges and embeddings."""

    def answer(call):
        is_question = call.api != "embeddings" and call.prompt[1:].isdigit()
        return rows[int(call.prompt[1:])][1] if is_question else helper(call)

    provider.answer = answer
    write_suite(repo, [row[0] for row in rows], **suite)
    cases = repo.run(*arguments).cases
    return [last_check(cases[f"t{n}"]) for n in range(len(rows))]


def assert_graded(repo, provider, rows, *arguments, **options):
    """Rows are `(check, answer, status, *texts that the result shows)`."""
    wrong = []
    for row, result in zip(rows, grade(repo, provider, rows, *arguments, **options), strict=True):
        shown = " | ".join(result.get(part, "") for part in ("expected", "found", "excerpt"))
        if result["status"] != row[2] or not all(text in shown for text in row[3:]):
            wrong.append(f"{row!r:.300} gave {result['status']}: {shown}")
    assert not wrong, "\n".join(wrong)


def assert_refused(repo, provider, rows, **suite):
    """Rows are `(check, *texts of its problem)`. Each is found at its own line, before any call."""
    write_suite(repo, [row[0] for row in rows], **suite)
    result = repo.run()
    lines = [n for n, line in enumerate(repo.read(SUITE).splitlines(), 1) if line.startswith("      - ")]
    problems = {int(part.split(":")[0]): part for part in result.stderr.split(f"{SUITE}:")[1:]}
    wrong = [
        f"{row} gave {problems.get(line)}"
        for row, line in zip(rows, lines, strict=True)
        if not all(text in problems.get(line, "") for text in row[1:])
    ]
    assert not wrong, "\n".join(wrong)
    assert (result.code, provider.calls) == (2, [])
