import pytest

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.video import VideoInfo
from emasam.evaluation.comparison import compare, summarise
from emasam.evaluation.events import Recovery, Spike
from support.clips import rectangle

INFO = VideoInfo(100, 100, 80)
LESION = rectangle(10, 10, 30, 30)
MASKS = {"v": LESION, "-": Mask(), "s": rectangle(20, 10, 40, 30), "x": rectangle(60, 50, 70, 60)}


def masks(text):
    """v: the lesion; s: shifted by half; x: elsewhere; -: empty; ?: left out."""
    return {frame: MASKS[letter] for frame, letter in enumerate(text) if letter != "?"}


def scored(outlines, reference, info=INFO, **options):
    return compare(masks(outlines), masks(reference), info, **options)


def test_overlap_of_a_half_shifted_square():
    (row,) = scored("s", "v").rows
    assert (row.dice, row.iou, row.true_positive, row.false_positive) == pytest.approx((0.5, 1 / 3, 0.5, 0.5))


def test_boundary_distances_are_in_millimetres_only_where_calibrated():
    wider = {0: rectangle(10, 10, 34, 30)}
    plain = compare(wider, masks("v"), INFO).summary
    calibrated = compare(wider, masks("v"), VideoInfo(1, 100, 80, spacing_mm=(0.5, 0.1))).summary
    assert (plain.hd95, plain.distance_unit) == (4, "px")
    assert (calibrated.hd95, calibrated.distance_unit) == (2, "mm")


def test_the_mean_distance_counts_both_outlines():
    # Each pixel's four edges lie 9, 10 and twice sqrt(9.5² + 0.5²) from the other's nearest.
    (row,) = compare({0: rectangle(0, 0, 1, 1)}, {0: rectangle(10, 0, 11, 1)}, INFO).rows
    assert row.mean_distance == pytest.approx((9 + 10 + 2 * 90.5**0.5) / 4)


def test_dice_counts_frames_with_the_lesion_and_false_masks_those_without():
    summary = scored("vs-vx---x?", "vvvv----?v").summary
    assert (summary.dice, summary.missed, summary.false_masks) == (2.5 / 4, 1 / 4, 1 / 4)
    assert (summary.visible_frames, summary.absent_frames, summary.untracked_frames) == (4, 4, 1)


def test_a_figure_that_no_frame_defines_is_none():
    assert scored("vv", "vv").summary.false_masks is None
    summary = scored("--", "--").summary
    assert (summary.dice, summary.missed, summary.hd95, summary.false_masks) == (None, None, None, 0)


def test_prompted_frames_are_left_out():
    outlines = [Outline(1, frame, mask, 1, State.VISIBLE, frame == 0) for frame, mask in masks("vsv").items()]
    assert [row.frame for row in compare(outlines, masks("vvv"), INFO, prompted=[2]).rows] == [1]


def test_the_probabilities_of_a_hidden_outline_do_not_count():
    faint = SoftMask.from_array(LESION.to_array(80, 100) * 40)
    assert compare([Outline(1, 0, Mask(), 0.1, State.HIDDEN, soft=faint)], masks("-"), INFO).summary.mae == 0


def test_a_false_mask_is_a_spike_and_a_correct_absence_is_none():
    comparison = scored("vvvvvsxsvvvvv---xx-vvvvvvv", "vvvvvvvvvvvvv------vvvvvvv")
    assert comparison.spikes == [Spike(5, 7, 6, 1.0), Spike(16, 17, 16, 1.0)]
    assert comparison.worst_frame == 6


def test_a_lasting_change_of_level_is_no_spike():
    assert scored("v" * 40 + "s" * 40, "v" * 80).spikes == []


def test_recovery_counts_frames_from_each_return():
    comparison = scored("v--v---xv--xxx", "v--v--vvv--vvv")
    assert comparison.recoveries == [Recovery(3, 0, True), Recovery(6, 2, True), Recovery(11, 3, False)]
    assert (comparison.summary.frames_to_recover, comparison.summary.never_recovered) == (5 / 3, 1)


def test_recovery_is_counted_backward_before_the_prompt():
    assert scored("vv---vv", "vvv--vv", prompted=[6]).recoveries == [Recovery(2, 1, True)]


def test_over_clips_dice_is_a_mean_of_means_and_errors_are_pooled():
    summary = summarise([scored("vvvx", "vvv-"), scored("----", "v---")])
    assert (summary.dice, summary.false_masks, summary.missed) == (0.5, 1 / 4, 1 / 4)


def test_millimetres_and_pixels_are_never_averaged():
    summary = summarise([scored("s", "v"), scored("s", "v", VideoInfo(1, 100, 80, spacing_mm=(0.1, 0.1)))])
    assert (summary.hd95, summary.distance_unit) == (None, None)


def test_nothing_in_common_is_an_error_and_not_a_score():
    with pytest.raises(EmasamError, match="nothing to compare"):
        scored("v?", "?v")


def test_a_mask_beyond_the_video_is_refused():
    with pytest.raises(EmasamError, match="larger than the 50×50 video"):
        scored("v", "x", VideoInfo(1, 50, 50))
