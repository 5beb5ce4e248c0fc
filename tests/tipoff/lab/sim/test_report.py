from random import Random

import pytest

from tipoff.lab.sim.report import interval


@pytest.mark.parametrize(("runs", "student"), [(2, 12.706), (10, 2.262), (100, 1.984)])
def test_an_interval_is_students(runs, student):
    low, high = interval([99, 101] * (runs // 2), [1] * runs)
    assert (high - low) / 2 == pytest.approx(student / (runs - 1) ** 0.5, rel=1e-3)


def test_intervals_cover_the_true_mean_nineteen_times_in_twenty():
    rng, counts = Random(0), [47, 46, 47, 46, 30]
    spans = [interval([size * rng.gauss(50, 5) for size in counts], counts) for _ in range(200)]
    assert 180 <= sum(low < 50 < high for low, high in spans) <= 198
