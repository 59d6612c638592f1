"""A suite's checks, rendered and prepared. Cases with the same check share one assertion."""

from collections.abc import Callable
from typing import Any

import msgspec

from promptci.checks.base import Check, Setup, Subject
from promptci.checks.registry import make_assertion, parse_check
from promptci.core.case import Assertion
from promptci.suites.rendering import Variables
from promptci.suites.templates import Templates

Prepared = tuple[Assertion, bool]
"""The assertion, and whether it accepts an answer with no complete text, as a check on tool calls does."""

# An unquoted `007` is not the same as a quoted one: a check may read it as a number.
_encode = msgspec.json.Encoder(enc_hook=lambda bare: {"bare": str(bare)}).encode


class Assertions:
    def __init__(self, templates: Templates, setup: Callable[[Subject], Setup]) -> None:
        self._templates = templates
        self._setup = setup
        self._shared: dict[bytes, Prepared] = {}
        self.self_contained = True
        """Whether every check so far depends only on its own text, and on no file or code."""
        self.reads_variables = False
        """Whether any check so far is handed all of a test's variables."""

    def prepare(self, written: Any, subject: Subject) -> Prepared:
        """Raises `Invalid`."""
        is_ready = isinstance(written, Check)  # Its reader shares it between tests, and keeps it until all are built.
        key = b"check %d" % id(written) if is_ready else _encode(written)
        if b"{{" in key or b"{%" in key:
            written = self._templates.render_data(written, subject.vars)
            key = _encode(written)
        if prepared := self._shared.get(key):
            return prepared
        check, negated = (written, False) if is_ready else parse_check(written)
        setup = self._setup(subject)
        prepared = make_assertion(check, negated, setup), check.allows_no_text and not negated
        if setup.depends_on or check.per_case:
            self.self_contained = False
            self.reads_variables |= any(each is subject.vars for each in setup.depends_on)
        if not check.per_case:
            self._shared[key] = prepared
        return prepared

    def validate(self, written: Any, variables: Variables) -> None:
        """For a test that gives no case: its checks' faults are still worth reporting. Raises `Invalid`."""
        if not isinstance(written, Check):
            parse_check(self._templates.render_data(written, variables))
