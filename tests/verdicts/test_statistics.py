"""The rule itself, on counts alone. `benchmarks/verdicts.py` runs the same simulation at full size."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.verdicts import all_rates_times, harmless, one_case_drops, simulate
from promptci.evaluation.statistics import Tally, decide, most_samples, paired_shift, proof_needed, sign_test


def test_the_reference_suite_meets_its_targets():
    false_alarms, calls = simulate(harmless, 200)

    assert false_alarms <= 0.01
    assert calls <= 1.4
    assert simulate(one_case_drops(0.02), 200)[0] >= 0.95
    assert simulate(all_rates_times(0.8), 200)[0] >= 0.85


@pytest.mark.parametrize(("checks", "samples"), [(1, 5), (10, 5), (100, 7), (1000, 9), (100_000, 13)])
def test_how_many_clean_samples_prove_a_break(checks, samples):
    proof = proof_needed(checks)

    assert [decide(Tally(n, 0, n), proof) for n in range(1, samples + 1)] == [None] * (samples - 1) + ["regressed"]


@pytest.mark.parametrize("checks", [1, 100, 10_000])
@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_the_exact_chance_of_a_false_regression_falls_as_the_suite_grows(checks, rate):
    proof, alarm, undecided = proof_needed(checks), 0.0, {(0, 0): 1.0}
    for samples in range(1, most_samples(proof) + 1):
        reached = {}
        for (head, base), chance in undecided.items():
            for more_head, more_base in [(0, 0), (0, 1), (1, 0), (1, 1)]:
                odds = rate ** (more_head + more_base) * (1 - rate) ** (2 - more_head - more_base)
                counts = (head + more_head, base + more_base)
                reached[counts] = reached.get(counts, 0) + chance * odds
        findings = {counts: decide(Tally(samples, *counts), proof) for counts in reached}
        alarm += sum(reached[counts] for counts, finding in findings.items() if finding == "regressed")
        undecided = {counts: reached[counts] for counts, finding in findings.items() if finding is None}

    assert not undecided
    assert 0 < alarm <= 1 / proof


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_sign_test_is_the_binomial_tail(worse, better):
    flips = worse + better

    assert sign_test(worse, better) == pytest.approx(
        sum(math.comb(flips, k) for k in range(worse, flips + 1)) / 2**flips
    )


@pytest.mark.parametrize(("pairs", "quantile"), [(2, 63.657), (3, 9.925), (5, 4.604), (11, 3.169), (101, 2.626)])
def test_noise_is_the_99_percent_interval_of_the_differences(pairs, quantile):
    # One difference of 1 among zeros has a standard error, summed, of exactly 1.
    shift = paired_shift([(5, 6)] + [(5, 5)] * (pairs - 1))

    assert (shift.noise, shift.is_real) == (pytest.approx(quantile, rel=0.01), False)


@pytest.mark.parametrize(("checks", "failures"), [(1, 4), (100, 8), (1000, 11), (100_000, 16)])
def test_a_new_check_needs_more_proof_in_a_larger_suite(checks, failures):
    findings = [decide(Tally(samples, 0, None), proof_needed(checks)) for samples in range(1, failures + 1)]

    assert findings == [None] * (failures - 1) + ["regressed"]
