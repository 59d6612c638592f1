import asyncio
import random

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.drift import simulate
from benchmarks.verdicts import PASSED, REFERENCE, harmless, is_red, one_case, setups
from promptci.drift.baseline import FEWEST_SAMPLES
from promptci.drift.trials import watching_trial
from promptci.evaluation.rule import PROOF


def test_quiet_weeks_are_quiet_and_a_broken_case_is_caught():
    assert simulate(harmless, 100, cases=20)[0] <= 0.01
    assert simulate(one_case(0.99, 0.02), 50, cases=20)[0] >= 0.95


@given(depth=st.integers(FEWEST_SAMPLES, 20), cases=st.integers(1, 10**6), rate=st.sampled_from([0, 0.3, 0.6]))
def test_a_baseline_is_deep_enough_however_the_suite_has_grown(depth, cases, rate):
    [setup] = setups([1], [rate], REFERENCE, random.Random(cases))
    trial = watching_trial(replace(setup, proof=PROOF * cases), [PASSED] * depth)

    asyncio.run(is_red([trial]))

    assert trial.decided
    assert trial.regressed or rate > 0
