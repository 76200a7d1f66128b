"""Errors of diameter and area, pixel sizes that vary, and outlines that must not be scored."""

import math

import numpy as np
import pytest
from scipy import ndimage

from emasam import EmasamError, Mask, Outline, Prompt, State, compare_result
from emasam.core.geometry import Region, VideoInfo
from emasam.editing.editor import Editor
from emasam.evaluation.comparison import compare
from emasam.imaging.measurements import measure_mask
from support.clips import rectangle
from support.nodules import ellipse, plane, result_of

SQUARE, MOVED = rectangle(10, 10, 30, 30), rectangle(15, 10, 35, 30)


def test_errors_of_size_are_given_for_each_frame_and_for_the_largest_section():
    outlines, reference = [ellipse(10, 6), ellipse(11, 6)], [ellipse(12, 6), ellipse(10, 6)]
    info = VideoInfo(2, 400, 300, spacing_mm=(0.1, 0.1))
    scores = compare(dict(enumerate(outlines)), dict(enumerate(reference)), info)
    assert [row.diameter_error for row in scores.rows] == pytest.approx([-2, 1], abs=0.05)
    assert (scores.largest.frame, scores.reference_largest.frame) == (1, 0)
    summary = scores.summary
    assert (summary.diameter_error, summary.largest_diameter_error) == pytest.approx((1.5, 1), abs=0.05)
    assert (summary.area_error, summary.largest_area_error) == pytest.approx((0.133, 1 / 12), abs=0.005)


@pytest.mark.parametrize("seed", range(20))
def test_the_diameter_is_the_one_that_is_measured_specks_aside(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(80, 100)), 6)
    pixels, spacing = noise > np.percentile(noise, 85), (0.1, 0.17)
    pixels[0, 0] = True
    mask = Mask.from_array(pixels)
    (row,) = compare({0: mask}, {0: SQUARE}, VideoInfo(1, 100, 80, spacing_mm=spacing)).rows
    expected = measure_mask(mask, spacing).longest - measure_mask(SQUARE, spacing).longest
    assert row.diameter_error == pytest.approx(expected)


def test_each_frame_and_pane_has_its_own_pixel_size():
    panes = [Region((0.3, 0.3), (0, 0, 50, 80)), Region((0.05, 0.05), (50, 0, 100, 80))]
    info = VideoInfo(4, 100, 80).with_regions([[Region((0.1, 0.1))], [Region((0.2, 0.2))], panes, []])
    scores = compare(dict.fromkeys(range(4), MOVED), dict.fromkeys(range(4), SQUARE), info)
    assert [row.hd95 for row in scores.rows] == pytest.approx([0.5, 1, 1.5, None])
    assert scores.summary.text("hd95") == "1.00 mm"


def test_pixels_that_are_not_square_count_without_a_calibration():
    lower = rectangle(10, 15, 30, 35)
    assert compare({0: lower}, {0: SQUARE}, VideoInfo(1, 100, 80, pixel_aspect=0.5)).rows[0].hd95 == 10


def test_an_expected_outline_is_never_scored():
    hidden = [Outline(1, frame, Mask(), 0.1, State.HIDDEN, expected=SQUARE) for frame in (0, 1)]
    summary = compare(hidden, {0: SQUARE, 1: Mask()}, VideoInfo(2, 100, 80)).summary
    assert (summary.dice, summary.missed, summary.false_masks) == (0, 1, 0)
    assert summary == compare({0: Mask(), 1: Mask()}, {0: SQUARE, 1: Mask()}, VideoInfo(2, 100, 80)).summary


def test_outlines_that_are_out_of_date_are_counted_and_not_scored():
    result, reference = result_of(plane(12, 8)), dict(enumerate(plane(12, 8)))
    Editor(result).set_prompt(1, Prompt.not_visible(4))
    scores = compare_result(result, reference)
    assert [row.frame for row in scores.rows] == [1, 2, 3]
    assert (scores.summary.out_of_date_frames, scores.summary.untracked_frames) == (2, 0)
    with pytest.raises(EmasamError, match="are out of date"):
        compare_result(result, {5: reference[5]})


def test_the_line_of_iou_joins_only_frames_that_follow_each_other():
    masks = dict.fromkeys((0, 1, 3, 9), SQUARE)
    frames, ious = compare(masks, masks, VideoInfo(10, 100, 80)).iou_line()
    assert [None if math.isnan(iou) else n for n, iou in zip(frames, ious, strict=True)] == [
        0,
        1,
        None,
        3,
        None,
        9,
    ]
