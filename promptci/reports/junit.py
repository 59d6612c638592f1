"""JUnit XML that agrees with the verdict: what blocks is a failure, and what is undecided is an error."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from junit_xml import TestCase, TestSuite, to_xml_report_string

from promptci.core.record import CaseResult, Record
from promptci.reports.cases import failure_text
from promptci.reports.metrics import blocking, describe, sentence
from promptci.reports.overview import Overview, kind_of
from promptci.reports.text import one_line, visible

_LEAST_SECONDS = 0.001
"""junit-xml leaves out a time of zero, and some readers then show NaN."""
_EXCUSES = {
    "unconfirmed": "not retested",
    "known": "known failure",
    "still_failing": "already failing on base",
    "worse": "a row, which counts only towards the metrics",
    "missed": "a row, which counts only towards the metrics",
    "flaky": "flaky",
    "added": "flaky",
}


def junit_report(record: Record) -> str:
    suites: dict[str, list[TestCase]] = defaultdict(list)
    names: Counter[tuple[str, str]] = Counter()
    for test in _tests(record):
        # GitLab keeps only the first of two tests with one name.
        names[key := (test.classname, test.name)] += 1
        if names[key] > 1:
            test.name += f" ({names[key]})"
        suites[test.classname].append(test)
    figures: dict[str, dict[str, str]] = defaultdict(dict)
    for board in record.summary.scoreboards:
        for metric in board.metrics:
            figures[one_line(board.suite)][one_line(f"{metric.name} [{board.model}]")] = describe(metric)
    # Pretty-printing would build the whole document a second time, in minidom.
    xml: str = to_xml_report_string(
        [TestSuite(name, tests, properties=figures.get(name)) for name, tests in suites.items()], False, "utf-8"
    )
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml}\n'.replace("><testcase ", ">\n<testcase ")


def _tests(record: Record) -> Iterator[TestCase]:
    models = defaultdict(set)
    for case in record.cases:
        models[case.suite].add(case.model)
    for case in record.cases:
        yield _case(record, case, with_model=len(models[case.suite]) > 1)
    yield from _metrics(Overview(record))
    for contract in record.contracts:
        test = _test(contract.suite, f"contract {contract.name}", contract.path, contract.line)
        if not contract.passed:
            test.add_failure_info(*_texts(contract.message or "broken"), "contract")
        yield test
    if drop := record.broad_drop:
        test = _test("promptci", "no broad drop")
        test.add_failure_info(*_texts(f"{drop.worse} cases got worse and {drop.better} better"), "broad_drop")
        yield test
    for objection in record.objections:
        test = _test("promptci", "the run as a whole")
        add = test.add_failure_info if objection.verdict == "fail" else test.add_error_info
        add(*_texts(objection.message or objection.verdict), objection.verdict)
        yield test


def _metrics(view: Overview) -> Iterator[TestCase]:
    """A test for each metric that can block. A group has one only if it does."""
    failures = {id(metric) for _, metric in blocking(view)}
    for board in view.record.summary.scoreboards:
        for metric in board.findings if board.gate == "metrics" else ():
            if id(metric) in failures or (metric.group is None and not metric.minor):
                where = [each for each in (metric.group, view.several_models and board.model) if each]
                test = _test(board.suite, " ".join([f"metric {metric.name}", *(f"[{each}]" for each in where)]))
                test.stdout = describe(metric)
                if metric.blocks:
                    test.add_failure_info(*_texts(f"{sentence(view, board, metric)}\n{test.stdout}"), "metric")
                yield test


def _case(record: Record, case: CaseResult, with_model: bool) -> TestCase:
    time = sum(answer.sample.latency for answer in case.head.answers) if case.head else 0.0
    test = _test(case.suite, f"{case.name} [{case.model}]" if with_model else case.name, case.path, case.line, time)
    kind = kind_of(case)
    if case.blocks:
        test.add_failure_info(*_texts(failure_text(record, case)), kind)
    elif case.cause:
        test.add_error_info(*_texts(failure_text(record, case)), one_line(case.cause))
    elif kind == "untested":
        test.add_skipped_info("not tested: its suite has `gate: none`")
    elif case.status == "failed":
        excuse = _EXCUSES.get(kind, "unchanged, and failing in the cache")
        reason = f" ({case.known_failure})" if case.known_failure else ""
        test.add_skipped_info(*_texts(f"{excuse}{reason}: {failure_text(record, case)}"))
    elif case.status != "passed":
        test.add_skipped_info(one_line(case.reason or "not run"))
    return test


def _test(suite: str, name: str, path: str = "", line: int = 0, time: float = 0.0) -> TestCase:
    elapsed = max(time, _LEAST_SECONDS)
    return TestCase(one_line(name), one_line(suite), elapsed, file=one_line(path), line=line)


def _texts(text: str) -> tuple[str, str]:
    """Some readers show only the message, and some only the body."""
    return one_line(text.strip().partition("\n")[0]) or "failed", visible(text)
