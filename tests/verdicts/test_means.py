"""The arithmetic behind metrics, set against SciPy's and scikit-learn's."""

import random

import pytest
from msgspec.structs import astuple

from promptci.evaluation.classes import classification
from promptci.evaluation.means import chance_of_fall, change_interval, mean_interval, rate_interval, shared_limit


@pytest.fixture(scope="module")
def stats():
    """Imported here, so that the workers that run none of these tests do not pay for it."""
    from scipy import stats

    return stats


@pytest.mark.parametrize(("worse", "better"), [(1, 0), (8, 0), (3, 9), (20, 7), (60, 35), (90, 60), (540, 460)])
def test_flips_get_mcnemars_exact_test(stats, worse, better):
    expected = stats.binomtest(better, worse + better, alternative="less").pvalue

    found = chance_of_fall([-1.0] * worse + [1.0] * better)

    assert found == pytest.approx(expected, rel=1e-9 if worse + better <= 100 else 0.02)


@pytest.mark.parametrize("seed", range(6))
def test_scores_get_a_paired_permutation_test(stats, seed):
    rng = random.Random(seed)
    whole = [rng.choice([-4, -3, -2, -1, -1, 1, 2]) for _ in range(11)] + [-4]
    fine = [rng.gauss(-0.1, 0.2) for _ in range(12)]

    def exact(moves):
        options = {"permutation_type": "samples", "alternative": "less", "vectorized": True}
        return stats.permutation_test([moves], lambda each, axis: each.sum(axis), **options).pvalue

    assert chance_of_fall(whole) == pytest.approx(exact(whole))
    assert chance_of_fall(fine) == pytest.approx(exact(fine), rel=0.35)  # The sizes are rounded.


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 6, 15, 300])
def test_intervals(stats, rows):
    rng = random.Random(rows)
    values = [rng.gauss(0, 1) for _ in range(rows)]

    assert mean_interval(values) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=0.005)
    padded = stats.ttest_1samp([*values, 0, 0, 1, -1], 0).confidence_interval()
    assert change_interval(values, rows + 2, 1) == pytest.approx(padded, abs=0.005)
    for passes in (0, 1, rows):
        wilson = stats.binomtest(passes, rows).proportion_ci(method="wilson")
        assert rate_interval(passes, rows) == pytest.approx(wilson, abs=1e-6)


def test_on_many_rows_the_interval_of_a_change_is_the_paired_t_interval(stats):
    rng = random.Random(0)
    before = [rng.random() for _ in range(300)]
    after = [score + rng.gauss(-0.05, 0.1) for score in before]

    found = change_interval([now - then for then, now in zip(before, after, strict=True)], 300, 0.11)

    assert found == pytest.approx(stats.ttest_rel(after, before).confidence_interval(), abs=0.0005)


@pytest.mark.parametrize("seed", range(3))
def test_precision_recall_and_f1(seed):
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    rng = random.Random(seed)
    truth = rng.choices("abcdef", k=200)
    # No row is given `f`, and `Sorry` is no class.
    given = [each if each != "f" and rng.random() < 0.7 else rng.choice([*"abcde", "Sorry"]) for each in truth]

    found = classification("accuracy", [], list(zip(truth, given, strict=True)))

    options = {"labels": [each.name for each in found.classes], "zero_division": 0}
    expected = zip(*precision_recall_fscore_support(truth, given, **options), strict=True)
    assert [(*astuple(each.head), each.rows) for each in found.classes] == [pytest.approx(row) for row in expected]
    macro = precision_recall_fscore_support(truth, given, average="macro", **options)
    assert astuple(found.mean.head) == pytest.approx(macro[:3])
    names = [*"abcdef", "Sorry"]
    matrix = confusion_matrix(truth, given, labels=names)
    wrong = sorted((matrix[i, j] for i in range(7) for j in range(7) if i != j), reverse=True)
    assert [each.head for each in found.confusions] == wrong[:8]
    assert all(matrix[names.index(each.expected), names.index(each.given)] == each.head for each in found.confusions)


def test_only_tests_that_could_raise_an_alarm_share_its_chance():
    assert shared_limit([12, 3, 2, 0, 1], 0.01) == 0.01
    assert shared_limit([12, 30, 9, 1], 0.01) == 0.01 / 3
    assert shared_limit([], 0.01) == 0.01
