"""Count the flips between the sides, for each suite on each model, and find a broad drop in them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from msgspec import Struct

from promptci.core.record import BroadDrop
from promptci.evaluation.rule import PROOF, drop_evidence

Group = tuple[str, str]
"""A suite and a model."""


class Moves(Struct, frozen=True, gc=False):
    """One case's pairs of samples: -1 where the head did worse, 1 where it did better, and 0 otherwise."""

    moves: Sequence[int]
    asked: str = ""
    """The digests of what the base and the head asked."""


def tosses(asked: Sequence[str]) -> list[Hashable]:
    """A key for each case, the same for cases that share an answer."""
    askers = Counter(request for each in asked for request in set(each.split()))
    return [max(each.split(), key=askers.__getitem__, default=position) for position, each in enumerate(asked)]


def count_flips(cases: Iterable[Moves]) -> tuple[int, int]:
    """How many went down, and how many up. Cases that ask the same share an answer, so they are one coin toss."""
    moved = [case for case in cases if any(case.moves)]
    balances: Counter[Hashable] = Counter()
    for toss, case in zip(tosses([case.asked for case in moved]), moved, strict=True):
        for index, move in enumerate(case.moves):
            balances[toss, index] += move
    return sum(balance < 0 for balance in balances.values()), sum(balance > 0 for balance in balances.values())


def group_proof(groups: int) -> float:
    """Several groups share half of the chance of a false alarm, and the run as a whole has the other half."""
    return PROOF if groups == 1 else 2 * PROOF * groups


def broad_drop(cases: Iterable[tuple[Group, Moves]]) -> BroadDrop | None:
    """Each group answers for itself, so that a gain in one cannot hide a fall in another."""
    groups: dict[Group, list[Moves]] = defaultdict(list)
    for group, case in cases:
        groups[group].append(case)
    tests = [(("", ""), [case for members in groups.values() for case in members], PROOF)]
    if len(groups) > 1:
        tests = [(("", ""), tests[0][1], 2 * PROOF)]
        tests += [(group, members, group_proof(len(groups))) for group, members in groups.items()]
    drops = []
    for (suite, model), members, proof in tests:
        if (evidence := drop_evidence(*count_flips(members))) >= proof:
            balances = [sum(case.moves) for case in members]
            worse, better = sum(each < 0 for each in balances), sum(each > 0 for each in balances)
            rounds = max(len(case.moves) for case in members)
            drops.append(BroadDrop(worse, better, 1 / evidence, suite, model, rounds))
    return min(drops, key=lambda drop: drop.chance, default=None)
