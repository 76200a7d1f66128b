"""Bootstrap intervals, in which a patient's clips are always drawn together."""

from collections.abc import Sequence

import numpy as np

from emasam.evaluation.soft_metrics import Floats

RESAMPLES = 1000

Interval = tuple[float, float]


def patient_weights(patients: Sequence[str]) -> Floats:
    """How often each item is drawn (a column), in each resample (a row). `patients` has each item's.

    One patient gives no rows. The order of the items does not change which patients are drawn.
    """
    names, places = np.unique(patients, return_inverse=True)
    if (count := len(names)) < 2:
        return np.zeros((0, len(patients)))
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return draws[:, places].astype(float)


def weighted_mean(values: Floats, weights: Floats) -> Floats:
    """For each row of `weights`, the mean of those `values` that are not NaN. NaN if there are none."""
    with np.errstate(invalid="ignore"):
        return weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values))


def interval(samples: Floats) -> Interval | None:
    """The middle 95% of those `samples` that are defined."""
    defined = samples[np.isfinite(samples)]
    if not defined.size:
        return None
    low, high = np.percentile(defined, (2.5, 97.5)).tolist()
    return low, high
