"""The rule itself, on counts alone. `benchmarks/verdicts.py` runs the same simulation at full size."""

import math
from collections import Counter

import pytest

from benchmarks.verdicts import NOISY, all_rates_times, harmless, one_case, simulate
from promptci.evaluation.rule import PROOF, Need, Tally, decide, decide_new, drop_evidence
from promptci.evaluation.statistics import paired_shift


def test_a_suite_of_20_meets_its_targets():
    false_alarms, calls = simulate(harmless, 400, 20)

    assert false_alarms <= 0.01
    assert calls <= 1.9
    assert simulate(harmless, 100, 20, NOISY)[0] <= 0.01
    assert simulate(one_case(0.99, 0.5), 100, 20)[0] >= 0.48
    assert simulate(all_rates_times(0.8), 50, 20)[0] >= 0.78


def chance_of_red(rule, base, head):
    """The least and the most that it can be, over every path of the rule. Only the unlikeliest are not followed."""

    def outcomes(samples, rate):
        return [(k, math.comb(samples, k) * rate**k * (1 - rate) ** (samples - k)) for k in range(samples + 1)]

    red, lost, open_paths = 0.0, 0.0, {Tally(0, 0, 0, 0): (1.0, Need(1, 1))}
    while open_paths:
        reached = Counter()
        for (base_passed, base_total, head_passed, head_total), (chance, need) in open_paths.items():
            for on_base, one in outcomes(need.base, base):
                for on_head, other in outcomes(need.head, head):
                    counts = (
                        base_passed + on_base,
                        base_total + need.base,
                        head_passed + on_head,
                        head_total + need.head,
                    )
                    reached[Tally(*counts)] += chance * one * other
        decisions = {tally: rule(tally) for tally, chance in reached.items() if chance > 1e-6}
        lost += sum(chance for tally, chance in reached.items() if tally not in decisions)
        red += sum(reached[tally] for tally, decision in decisions.items() if decision == "regressed")
        open_paths = {tally: (reached[tally], need) for tally, need in decisions.items() if isinstance(need, Need)}
    return red, red + lost


@pytest.mark.parametrize("rate", [0.1, 0.4, 0.7, 0.95])
def test_whatever_its_rate_a_steady_check_is_seldom_called_regressed(rate):
    assert chance_of_red(lambda tally: decide(tally, 20), rate, rate)[1] <= 1 / 20


@pytest.mark.parametrize("rate", [0.5, 0.7])
def test_nor_is_a_new_check_that_passes_at_least_half_of_the_time(rate):
    assert chance_of_red(lambda tally: decide_new(tally, PROOF), rate, rate)[1] <= 1 / PROOF


@pytest.mark.parametrize(("base", "head", "least"), [(0.99, 0.02, 0.97), (0.9, 0.1, 0.8), (0.7, 0, 0.75)])
def test_a_broken_case_among_100_is_caught(base, head, least):
    assert chance_of_red(lambda tally: decide(tally, PROOF * 200), base, head)[0] >= least


@pytest.mark.parametrize("flips", [1, 5, 40])
def test_the_evidence_of_a_broad_drop_averages_one_over_fair_coins(flips):
    mean = sum(math.comb(flips, worse) * drop_evidence(worse, flips - worse) for worse in range(flips + 1)) / 2**flips

    assert mean == pytest.approx(1)


@pytest.mark.parametrize(("pairs", "quantile"), [(2, 63.657), (3, 9.925), (5, 4.604), (11, 3.169), (101, 2.626)])
def test_noise_is_the_99_percent_interval_of_the_differences(pairs, quantile):
    # One difference of 1 among zeros has a standard error, summed, of exactly 1.
    shift = paired_shift([(5, 6)] + [(5, 5)] * (pairs - 1))

    assert (shift.noise, shift.is_real) == (pytest.approx(quantile, rel=0.01), False)
