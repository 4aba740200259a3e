import numpy as np
import pytest
from scipy import stats

from atrio.evaluation.statistics import Spread, limits_of_agreement, spread


@pytest.mark.parametrize("n", [3, 4, 10, 200, 5000])
def test_the_bias_interval_is_scipys_t_interval(n):
    differences = np.random.default_rng(n).normal(2, 5, n)
    limits = limits_of_agreement(differences.tolist())
    expected = stats.ttest_1samp(differences, 0).confidence_interval()
    assert limits.bias_interval == pytest.approx(tuple(expected), rel=1e-3)
    assert limits.upper == pytest.approx(differences.mean() + 1.96 * differences.std(ddof=1))


def test_the_interval_of_a_limit_covers_the_true_limit_95_times_in_100():
    samples = np.random.default_rng(0).normal(size=(400, 60)).tolist()
    intervals = [limits_of_agreement(sample).lower_interval for sample in samples]
    assert np.mean([low < -1.96 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)


def test_two_pairs_give_no_limits():
    assert limits_of_agreement([1.0, 2.0]) is None


def test_failures_rank_worst_and_are_not_dropped():
    assert spread([1, None, 2, 3, 4]) == Spread(5, 3, (2, 4), None)
    assert spread([1, None, None]).median is None
