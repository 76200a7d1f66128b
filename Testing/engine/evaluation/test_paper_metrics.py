"""The paper's six metrics, against pysodmetrics as an independent implementation."""

import numpy as np
import py_sod_metrics as oracle
import pytest
from scipy import ndimage

from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.video import VideoInfo
from emasam.evaluation.comparison import compare

WIDTH, HEIGHT = 157, 120
pytestmark = pytest.mark.filterwarnings("ignore:This class will be removed")


def blob(rng):
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    return (
        np.hypot(
            (x - rng.uniform(60, 90)) / rng.uniform(18, 50), (y - rng.uniform(50, 70)) / rng.uniform(15, 40)
        )
        < 1
    )


PREDICTIONS = {
    "binary": lambda rng: blob(rng) * 255.0,
    "soft": lambda rng: ndimage.gaussian_filter(blob(rng) * 255.0, 4),
    "timid": lambda rng: ndimage.gaussian_filter(blob(rng) * 170.0, 4),
    "nowhere zero": lambda rng: blob(rng) * 150 + rng.uniform(20, 90, (HEIGHT, WIDTH)),
    "empty": lambda rng: np.zeros((HEIGHT, WIDTH)),
    "full": lambda rng: np.full((HEIGHT, WIDTH), 255),
}


def ours(pairs):
    outlines = [
        Outline(1, frame, Mask.from_array(soft > 127), 1, State.VISIBLE, soft=SoftMask.from_array(soft))
        for frame, (soft, _) in enumerate(pairs)
    ]
    reference = {frame: Mask.from_array(truth) for frame, (_, truth) in enumerate(pairs)}
    return compare(outlines, reference, VideoInfo(len(pairs), WIDTH, HEIGHT)).summary.to_json()


def theirs(pairs):
    handlers = {
        "max_dice": oracle.DICEHandler,
        "max_iou": oracle.IOUHandler,
        "max_specificity": oracle.SpecificityHandler,
    }
    curves = oracle.FmeasureV2(
        {name: handler(with_dynamic=True, with_adaptive=False) for name, handler in handlers.items()}
    )
    structure, alignment, error = oracle.Smeasure(), oracle.Emeasure(), oracle.MAE()
    for soft, truth in pairs:
        for metric in (curves, structure, alignment, error):
            metric.step(soft, truth * np.uint8(255))
    # It divides by one pixel fewer than there are, so that a perfect map scores above 1.
    e_measure = alignment.get_results()["em"]["curve"] * (1 - 1 / (WIDTH * HEIGHT))
    return {name: result["dynamic"].max() for name, result in curves.get_results().items()} | {
        "s_measure": structure.get_results()["sm"],
        "e_measure_mean": e_measure.mean(),
        "e_measure_max": e_measure.max(),
        "mae": error.get_results()["mae"],
    }


@pytest.mark.parametrize("prediction", PREDICTIONS)
@pytest.mark.parametrize("absent_frames", [0, 2])
def test_the_metrics_agree_with_pysodmetrics(prediction, absent_frames):
    rng = np.random.default_rng(3)
    pairs = [
        (PREDICTIONS[prediction](rng).astype(np.uint8), blob(rng) & (i >= absent_frames)) for i in range(6)
    ]
    expected, actual = theirs(pairs), ours(pairs)
    if absent_frames or prediction == "empty":
        del expected["max_specificity"]  # the two differ without a true positive: see the next test
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_rightly_empty_frame_scores_zero_on_the_max_metrics_as_in_the_papers_protocol():
    lesion, nothing = blob(np.random.default_rng(0)), np.zeros((HEIGHT, WIDTH), bool)
    summary = ours([(truth * np.uint8(255), truth) for truth in (lesion, nothing)])
    assert [summary[name] for name in ("max_dice", "max_iou", "max_specificity")] == [0.5] * 3
    assert [summary[name] for name in ("dice", "s_measure", "e_measure_max", "mae")] == pytest.approx(
        [1, 1, 1, 0]
    )
