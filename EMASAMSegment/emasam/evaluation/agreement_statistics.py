"""How well two readers' measurements agree: the intraclass correlation, and Bland and Altman's limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from emasam.evaluation.resampling import Interval, interval, patient_weights
from emasam.evaluation.soft_metrics import Floats

_LIMIT = 1.96  # standard deviations


@dataclass(frozen=True)
class Statistic:
    """A figure, and its 95% bootstrap interval over patients. None where there are too few for either."""

    value: float | None
    interval: Interval | None = None

    @classmethod
    def of(cls, values: Floats) -> Self:
        """From one of `values` for each row of `with_resamples`."""
        return cls(float(values[0]), interval(values[1:])) if np.isfinite(values[0]) else cls(None)


@dataclass(frozen=True)
class SizeAgreement:
    """Of one kind of size. Differences are the first reader's less the second's."""

    pairs: list[tuple[float, float]]
    icc: Statistic
    """ICC(2,1): two-way random effects, absolute agreement, single readers."""
    bias: Statistic
    lower_limit: Statistic
    upper_limit: Statistic


def with_resamples(patients: Sequence[str]) -> Floats:
    """A row of ones for the sample itself, and then the bootstrap's weights."""
    return np.vstack([np.ones(len(patients)), patient_weights(patients)])


def size_agreement(pairs: Sequence[tuple[float, float]], patients: Sequence[str]) -> SizeAgreement:
    """`pairs` are both readers' values for each lesion, and `patients` says whose each is."""
    first, second = np.array(pairs, float).T
    weights = with_resamples(patients)
    counts = weights.sum(axis=1)

    def mean_and_variance(values: Floats) -> tuple[Floats, Floats]:
        mean = weights @ values / counts
        return mean, (weights * (values - mean[:, None]) ** 2).sum(axis=1) / (counts - 1)

    with np.errstate(invalid="ignore", divide="ignore"):
        bias, spread = mean_and_variance(first - second)
        # With two readers, the analysis of variance comes down to their sums and differences.
        lesions, readers, error = mean_and_variance(first + second)[1] / 2, counts * bias**2 / 2, spread / 2
        icc = (lesions - error) / (lesions + error + 2 * (readers - error) / counts)
    limits = bias - _LIMIT * np.sqrt(spread), bias + _LIMIT * np.sqrt(spread)
    return SizeAgreement(list(pairs), *map(Statistic.of, (icc, bias, *limits)))
