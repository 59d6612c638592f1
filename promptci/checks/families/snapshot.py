"""Compare an answer with one that was approved and committed."""

import asyncio
import difflib
import json
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal
from weakref import WeakKeyDictionary

from pydantic import BeforeValidator, Field

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.json.reading import NotJson, read_json
from promptci.checks.stored.paths import default_snapshot, for_model, is_absent, writable
from promptci.core.case import Attempt
from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER
from promptci.support.problems import Invalid
from promptci.support.redaction import Redactor
from promptci.support.strings import encodable
from promptci.support.tree import beside
from promptci.support.values import Text, typed
from promptci.workspace.workspace import Workspace

# A word, or one sign. Chinese and Japanese have no spaces, so there each character is a word.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\S")
_EXACT_MATCH_WORDS = 2000
_DIFF_LINES = 30


@dataclass
class _Update:
    """What one run with `--update-snapshots` has done so far."""

    owners: dict[str, str] = field(default_factory=dict)
    """For each file with no model in its name, the model whose answer is written there: the first to be prepared."""
    written: dict[Path, str] = field(default_factory=dict)
    locks: dict[Path, asyncio.Lock] = field(default_factory=dict)


_updates: WeakKeyDictionary[Workspace, _Update] = WeakKeyDictionary()


def _path_or_none(written: Any) -> Any:
    if typed(written) is False:
        raise ValueError("it should be a path; to switch the check off, remove it")
    return None if typed(written) is True or not written else written


class Snapshot(Check):
    """The answer matches a committed file. Only `promptci run --update-snapshots` writes it.

    A missing file fails. White space at the ends of lines does not count. See [Snapshots](reviewing.md#snapshots).

    ```yaml
    - snapshot
    - snapshot: golden/refund.json
      format: json
    - {type: snapshot, threshold: 0.8}
    ```
    """

    name = "snapshot"
    negatable = False
    per_case = True
    value: Annotated[Text | None, BeforeValidator(_path_or_none, json_schema_input_type=str | bool | None)] = None
    """The file. By default it is `snapshots/SUITE/TEST.txt`, or `.json`, beside the suite."""
    format: Literal["text", "json"] = "text"
    """With `json`, spacing and the order of keys do not count."""
    allow_fence: bool = False
    """Whether the JSON may be inside a code fence."""
    threshold: float = Field(1, gt=0, le=1)
    """Below 1, the share of words that the two must have in common, in order."""

    def expectation(self) -> str:
        return "match its snapshot" if self.threshold == 1 else f"be at least {self.threshold:.0%} like its snapshot"

    def prepare(self, setup: Setup) -> Grader:
        name = self._file(setup)
        tree, path = setup.workspace.tree, beside(setup.suite, name)
        redactor = setup.workspace.redactor
        if setup.update_snapshots:
            return self._updater(writable(tree, path), path, _updates[setup.workspace], redactor)
        try:
            golden = None if is_absent(tree, path) else self._canonical(redactor.with_stand_ins(setup.read(name)))
        except NotJson as fault:
            hint = "correct it, or write it again with `promptci run --update-snapshots`"
            raise Invalid(f"the snapshot `{path}` is not JSON: {fault.found}", hint) from None

        async def grade(attempt: Attempt) -> Finding:
            if golden is None:
                return Finding(False, f"there is no `{path}`; `promptci run --update-snapshots` writes it")
            return self._compare(golden, redactor.with_stand_ins(attempt.sample.text), path)

        return grade

    def _file(self, setup: Setup) -> str:
        """`NAME@MODEL.txt` if it exists. Otherwise `NAME.txt`, so that a new model is compared with the old answers."""
        extension = "json" if self.format == "json" else "txt"
        plain = self.value or default_snapshot(setup.suite, setup.subject.name, extension)
        model = setup.subject.model.id if setup.subject.model else "command"
        own = for_model(plain, model)
        has_own = beside(setup.suite, own) in setup.workspace.tree.paths
        if setup.update_snapshots:
            owners = _updates.setdefault(setup.workspace, _Update()).owners
            has_own = has_own or owners.setdefault(beside(setup.suite, plain), model) != model
        return own if has_own else plain

    def _updater(self, file: Path, path: str, update: _Update, redactor: Redactor) -> Grader:
        async def grade(attempt: Attempt) -> Finding:
            # A file is written once a run. Other samples, and tests that share the file, are compared with it.
            async with update.locks.setdefault(file, asyncio.Lock()):
                if file not in update.written:
                    try:
                        golden = await self._commonest_answer(attempt, redactor)
                    except NotJson as fault:
                        return Finding(False, f"`{path}` was not written: {fault.found}")
                    if not golden:
                        return Finding(False, f"`{path}` was not written: the answer is empty or cut off")
                    _write(file, golden)
                    update.written[file] = golden
            return self._compare(update.written[file], redactor.with_stand_ins(attempt.sample.text), path)

        return grade

    async def _commonest_answer(self, attempt: Attempt, redactor: Redactor) -> str:
        case = attempt.case
        others = (case.target.answer(attempt.calls, index) for index in range(case.samples) if index != attempt.index)
        samples = list(await asyncio.gather(*others))
        samples.insert(attempt.index, attempt.sample)
        needs_whole = any(check.identity == COMPLETE_ANSWER for check in case.assertions)
        texts: Counter[str] = Counter()
        fault = None
        for sample in samples:
            try:
                if sample.text.strip() and not (needs_whole and sample.finish == "length"):
                    texts[self._canonical(redactor.with_stand_ins(sample.text))] += 1
            except NotJson as error:
                fault = error
        if fault and not texts:
            raise fault
        return max(texts, key=texts.__getitem__, default="")

    def _canonical(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        if self.format == "text":
            return "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text)).strip("\n")
        value = json.loads(json.dumps(read_json(text, self.allow_fence)), parse_float=_plain_number)
        return encodable(json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False))

    def _compare(self, golden: str, text: str, path: str) -> Finding:
        try:
            answer = self._canonical(text)
        except NotJson as fault:
            return Finding(False, fault.found, span=fault.span)
        if self.threshold == 1:
            return (
                Finding(True)
                if answer == golden
                else Finding(False, f"it differs from `{path}`", _diff(golden, answer))
            )
        words = _WORD.findall(golden), _WORD.findall(answer)
        # Matching every word of a long text takes quadratic time.
        score = difflib.SequenceMatcher(None, *words, autojunk=len(words[1]) > _EXACT_MATCH_WORDS).ratio()
        holds = score >= self.threshold
        return Finding(holds, f"it is {int(score * 100)}% like `{path}`", "" if holds else _diff(golden, answer), score)


def _plain_number(text: str) -> float:
    """`1.0` and `1` are the same number."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _write(file: Path, golden: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(golden + "\n", encoding="utf-8", newline="\n")
    except OSError as error:
        raise Unanswered("rejected", f"the snapshot cannot be written: {error}") from None


def _wrapped(text: str) -> list[str]:
    """Split long lines, so that a diff can show a change at the end of a paragraph."""
    return [part for line in text.split("\n") for part in re.findall(r".{1,100}(?:\s|$)|.{100}", line) or [""]]


def _diff(golden: str, answer: str) -> str:
    lines = list(difflib.unified_diff(_wrapped(golden), _wrapped(answer), "snapshot", "answer", n=1, lineterm=""))
    return "\n".join(lines[:_DIFF_LINES] + ["…"] * (len(lines) > _DIFF_LINES))
