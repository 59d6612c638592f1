import asyncio
import random

from hypothesis import given
from hypothesis import strategies as st

from benchmarks.drift import coin, simulate
from benchmarks.verdicts import CHECK, PASSED, harmless, one_case_drops
from promptci.drift.baseline import FEWEST_SAMPLES
from promptci.drift.trials import ThenAndNow, Watching
from promptci.evaluation.sampling import sample_until_decided
from promptci.evaluation.statistics import proof_needed
from promptci.evaluation.trial import TrialSetup


def test_quiet_weeks_are_quiet_and_a_broken_case_is_caught():
    (quiet, _), (broken, _) = simulate([harmless, one_case_drops(0.02)], baselines=75)

    assert quiet <= 0.01
    assert broken >= 0.95


@given(depth=st.integers(FEWEST_SAMPLES, 20), checks=st.integers(1, 10**6), rate=st.sampled_from([0, 0.3, 0.6]))
def test_a_baseline_is_deep_enough_however_the_suite_has_grown(depth, checks, rate):
    sides = ThenAndNow([PASSED] * depth, coin(rate, random.Random(checks)))
    trial = Watching(TrialSetup(sampler=sides, head_checks=[CHECK], base_checks=[CHECK]), depth=depth)

    asyncio.run(sample_until_decided([trial], proof_needed(checks)))

    assert trial.decided
    assert trial.regressed or rate > 0
