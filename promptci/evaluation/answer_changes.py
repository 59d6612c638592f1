"""Find what changed across the answers: phrases, format, refusals and length. No model is called.

A noisy model gains a word as often as it loses it. So each word, pair of words and trait gets a sign test over the
cases, and only a lopsided one is a pattern.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from promptci.checks.refusals import find_refusal
from promptci.core.record import CaseResult, Results
from promptci.core.sample import Sample
from promptci.core.summary import AnswerChanges, Pattern, Shift, Trait
from promptci.evaluation.statistics import paired_shift
from promptci.support.strings import UNSPACED, cut_like

Feature = str | tuple[str, ...]
"""A trait's name, or one or two words."""

_MOST_READ = 200
"""Enough to show a pattern in one answer of ten. It keeps the work small in a run of any size."""
_FEWEST_READ_IN_A_SUITE = 12
_MOST_SAMPLES = 3
_END = 1500
"""How many characters are read at each end of a long answer."""
_FALSE_ALARM = 0.02
_FEWEST_FOR_A_PATTERN = 7
"""Fewer cases than this can all move one way by chance."""
_LOPSIDED = 4
_LEAST_LENGTH_CHANGE = 0.1
_MOST_PHRASES = 3
_MOST_SEEDS = 30
_LONGEST_PHRASE = 30
_MOST_EXAMPLES = 3

_STOPS = frozenset(".!?\n。！？")
_TOKEN = re.compile(rf"\[redacted\]|[{UNSPACED}]|[$€£]?[^\W{UNSPACED}]+(?:[.,'’-][A-Za-z0-9]+)*%?|[.!?\n。！？]")


def _has(pattern: str) -> Callable[[Sample, str], object]:
    return lambda _, text: re.search(pattern, text, re.MULTILINE)


_TRAITS: dict[Trait, Callable[[Sample, str], object]] = {
    "refusal": lambda sample, text: sample.finish == "refusal" or find_refusal(text),
    "cut_off": lambda sample, _: sample.finish == "length",
    "tool_call": lambda sample, _: sample.tool_calls,
    "json": lambda _, text: text.strip()[:1] + text.strip()[-1:] in ("{}", "[]"),
    "code": lambda _, text: "```" in text,
    "heading": _has(r"^#{1,6} "),
    "list": _has(r"^ {0,8}(?:[-*•]|\d{1,2}[.)]) "),
    "table": _has(r"^\|[ :]*--"),
    "bold": lambda _, text: "**" in text,
    "link": lambda _, text: "://" in text,
    "emoji": _has("[\u2600-\u27bf\U0001f300-\U0001faff]"),
}


class _Side(NamedTuple):
    text: str
    """Of the first sample, as is its whole `length`."""
    length: int
    always: set[Feature]
    ever: set[Feature]


class _Reading(NamedTuple):
    """One case. What a side has in only some of its samples neither came nor went."""

    position: int
    base: _Side
    head: _Side
    came: set[Feature]
    went: set[Feature]


def answer_changes(results: Results) -> AnswerChanges | None:
    """Give it results without secrets: a phrase may hold a part of one, which could not be recognised afterwards."""
    abridged = results.mode == "drift"
    seen, differing = set(), defaultdict(list)
    for position, case in enumerate(results.cases):
        if case.base and case.head and case.base.answers and case.head.answers and case.change != "unchanged":
            before, after = case.base.answers[0].sample.with_calls, case.head.answers[0].sample.with_calls
            if (asked := (case.model, case.head.question, before, after)) not in seen:
                seen.add(asked)
                if before != (cut_like(before, after) if abridged else after):
                    differing[case.suite, case.model].append(position)
    if not differing:
        return None
    share = max(_MOST_READ // len(differing), _FEWEST_READ_IN_A_SUITE)
    chosen = chain.from_iterable(group[:: math.ceil(len(group) / share)] for group in differing.values())
    readings = [_read(position, results.cases[position], abridged) for position in islice(chosen, 5 * _MOST_READ)]
    return AnswerChanges(
        compared=len(seen),
        differing=sum(map(len, differing.values())),
        read=len(readings),
        patterns=tuple(_patterns(readings)),
        length=None if abridged else _length(readings),  # A drift check has its own, from all the baseline's samples.
        most_changed=_most_changed([each for each in readings if not results.cases[each.position].blocks]),
    )


def _read(position: int, case: CaseResult, abridged: bool) -> _Reading:
    """As many samples of one side as of the other, or chance would favour one."""
    before, after = ([answer.sample for answer in side.answers] for side in (case.base, case.head) if side)
    count = min(len(before), len(after), _MOST_SAMPLES)
    base, head = _side(before[:count], ""), _side(after[:count], before[0].with_calls if abridged else "")
    return _Reading(position, base, head, head.always - base.ever, base.always - head.ever)


def _side(samples: Sequence[Sample], stored: str) -> _Side:
    texts = [cut_like(stored, sample.with_calls) for sample in samples]
    texts = [text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}" for text in texts]
    features: list[set[Feature]] = []
    for sample, text in zip(samples, texts, strict=True):
        words = _words(text)
        features.append({*zip(words), *pairwise(words), *(name for name, has in _TRAITS.items() if has(sample, text))})
    return _Side(texts[0], len(samples[0].with_calls), set.intersection(*features), set.union(*features))


def _words(text: str) -> list[str]:
    return list(map(str.lower, _TOKEN.findall(text)))


def _patterns(readings: Sequence[_Reading]) -> Iterator[Pattern]:
    counts = Counter(chain.from_iterable(chain(each.came, each.went) for each in readings))
    common = {feature for feature, count in counts.items() if count >= _FEWEST_FOR_A_PATTERN}
    gains: dict[Feature, list[int]] = {feature: [] for feature in common}
    losses: dict[Feature, list[int]] = {feature: [] for feature in common}
    for number, reading in enumerate(readings):
        for moved, cases in ((reading.came, gains), (reading.went, losses)):
            for feature in moved & common:
                cases[feature].append(number)
    # The words of one sentence move together, and are one test.
    bar = _bar([len(up) + len(down) for up, down in {(tuple(gains[each]), tuple(losses[each])) for each in common}])
    for came, towards, against in ((True, gains, losses), (False, losses, gains)):
        proved = {
            feature: [(readings[number].head if came else readings[number].base).text for number in cases]
            for feature, cases in towards.items()
            if len(cases) >= _LOPSIDED * len(against[feature]) and _chance(len(cases), len(against[feature])) <= bar
        }
        worded = {words: texts for words, texts in proved.items() if isinstance(words, tuple)}
        yield from (Pattern(came=came, answers=count, phrase=phrase) for count, phrase in _phrases(worded))
        yield from (Pattern(came=came, answers=len(proved[name]), trait=name) for name in _TRAITS if name in proved)


def _chance(one_way: int, other_way: int) -> float:
    """How often a fair coin is this lopsided."""
    total = one_way + other_way
    return 2 * sum(math.comb(total, few) for few in range(other_way + 1)) / (1 << total)


def _bar(sizes: Sequence[int]) -> float:
    """The false alarms are shared only among the tests that have enough cases to pass (Tarone's correction)."""
    best = sorted(_chance(size, 0) for size in sizes)
    return _FALSE_ALARM / next((n for n in range(1, len(best)) if best[n] > _FALSE_ALARM / n), len(best) or 1)


def _phrases(proved: dict[tuple[str, ...], list[str]]) -> list[tuple[int, str]]:
    """Each seed grows into the phrase around it, for as long as most of its answers have all of that."""
    found: list[tuple[int, str]] = []
    left = {words for words in proved if _STOPS.isdisjoint(words)}
    split = {text: _words(text) for text in set(chain.from_iterable(proved.values()))}
    joined = {text: f" {' '.join(words)} " for text, words in split.items()}
    for _ in range(_MOST_SEEDS):
        if not left:
            break
        seed = min(left, key=lambda words: (-len(proved[words]), -len(words), words))
        texts = [joined[text] for text in proved[seed]]
        example = max(proved[seed][:9], key=lambda text: len(left.intersection(pairwise(split[text]))))
        words = split[example]
        start = next(at for at in range(len(words)) if tuple(words[at : at + len(seed)]) == seed)
        end, count = start + len(seed), len(texts)
        for back, forth in ((0, 1), (1, 0)):
            while end - start < _LONGEST_PHRASE and _joint(words, start if back else end) in left:
                longer = f" {' '.join(words[start - back : end + forth])} "
                if (having := sum(longer in text for text in texts)) < 0.75 * len(texts):
                    break
                start, end, count = start - back, end + forth, having
        phrase = words[start:end]
        # A word that is put in or taken out also parts or joins its two neighbours, which is no news.
        if len(phrase) > 2 or any((word,) in left for word in phrase):
            tokens = list(_TOKEN.finditer(example))
            found.append((count, example[tokens[start].start() : tokens[end - 1].end()]))
        left -= {*zip(phrase), *pairwise(phrase)}
    return sorted(found, key=lambda each: -each[0] * math.sqrt(len(each[1])))[:_MOST_PHRASES]


def _joint(words: Sequence[str], at: int) -> tuple[str, ...]:
    return (words[at - 1], words[at]) if 0 < at < len(words) else ()


def _length(readings: Sequence[_Reading]) -> Shift | None:
    total, count = paired_shift([(each.base.length, each.head.length) for each in readings]), len(readings)
    if count < _FEWEST_FOR_A_PATTERN or not total.is_real or abs(total.ratio or 0) < _LEAST_LENGTH_CHANGE:
        return None
    return Shift(total.before / count, total.after / count, total.noise / count)


def _most_changed(readings: Sequence[_Reading]) -> tuple[int, ...]:
    """By the share of a case's words that came or went. One edit, seen in many answers, is given once."""
    chosen: dict[int, set[Feature]] = {}
    for each in sorted(readings, key=lambda it: -len(it.came | it.went) / (len(it.base.ever | it.head.ever) + 20)):
        moved = each.came | each.went
        if moved and len(chosen) < _MOST_EXAMPLES and all(2 * len(moved & it) < len(moved) for it in chosen.values()):
            chosen[each.position] = moved
    return tuple(chosen)
