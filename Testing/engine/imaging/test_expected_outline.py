from functools import cache

import numpy as np
import pytest

from emasam.core.masks import Mask, dice
from emasam.imaging.expected_outline import ExpectedOutline
from emasam.imaging.motion import thumbnail
from emasam.model.cover import find_cover
from emasam.simulation import SimulatedClip, occlusions
from emasam.simulation.bubbles import paint_bubbles

CLIP = SimulatedClip(frames=60, width=384, height=288, ablation=False)
AREA = (0, 0, 384, 288)
GAP = range(1, 41)
clear = cache(CLIP.read)


def covered(frame):
    return paint_bubbles(clear(frame), CLIP.truth(frame), 1, 3, frame)


def start():
    return ExpectedOutline(thumbnail(clear(0), AREA), CLIP.truth(0), AREA, find_cover)


def answers(expected, pictures):
    return [expected.advance(thumbnail(picture, AREA)) for picture in pictures]


def test_it_follows_a_covered_nodule_where_holding_still_does_not():
    found = answers(start(), map(covered, GAP))[2:]
    assert min(dice(each.mask, CLIP.truth(frame)) for each, frame in zip(found, GAP[2:], strict=True)) > 0.85
    assert min(dice(CLIP.truth(0), CLIP.truth(frame)) for frame in GAP) < 0.7
    assert (np.diff([each.margin for each in found]) > 0).all()


def test_a_cloud_that_drifts_over_still_tissue_does_not_drag_it():
    lesion = CLIP.truth(0)
    clouds = (Mask(lesion.x + step // 2, lesion.y, lesion.pixels) for step in range(30))
    last = answers(start(), (paint_bubbles(clear(0), cloud, 1, 3, cloud.x) for cloud in clouds))[-1]
    assert np.mean(last.mask.box[::2]) == pytest.approx(np.mean(lesion.box[::2]), abs=2)


def test_there_is_none_where_nothing_covers_the_place():
    assert not any(answers(start(), map(clear, GAP)))


@pytest.mark.parametrize("event", [occlusions.lift, occlusions.swap, occlusions.slide, occlusions.fade])
@pytest.mark.parametrize("seed", range(3))
def test_there_is_none_once_the_plane_is_lost(event, seed):
    expected, look = start(), occlusions.Look.draw(clear(0), CLIP.truth(0), seed)
    assert answers(expected, map(covered, range(1, 8)))[-1]
    assert not any(answers(expected, (event(clear(i), CLIP.truth(i), 1, look.at(i)) for i in range(8, 20))))


def test_it_comes_back_with_the_probe_to_the_same_plane_but_not_in_another():
    expected, look = start(), occlusions.Look.draw(clear(0), CLIP.truth(0), 0)
    answers(expected, map(covered, range(1, 8)))
    assert not any(
        answers(expected, (occlusions.lift(clear(7), CLIP.truth(7), 1, look.at(i)) for i in range(30)))
    )
    other = SimulatedClip(frames=1, width=384, height=288, seed=5, ablation=False).read(0)[::-1, ::-1]
    assert not any(answers(expected, (paint_bubbles(other, CLIP.truth(7), 1, 3, i) for i in range(6))))
    assert dice(answers(expected, map(covered, range(8, 12)))[-1].mask, CLIP.truth(11)) > 0.85


def test_the_lesion_is_awaited_only_where_a_cover_has_just_lifted_in_the_same_plane():
    expected = start()
    assert expected.uncovered(thumbnail(clear(1), AREA)) is None
    answers(expected, map(covered, range(1, 20)))
    assert expected.uncovered(thumbnail(covered(20), AREA)) is None
    assert expected.uncovered(thumbnail(clear(20)[::-1, ::-1], AREA)) is None
    assert dice(expected.uncovered(thumbnail(clear(20), AREA)), CLIP.truth(20)) > 0.85
    answers(expected, map(clear, range(20, 40)))
    assert expected.uncovered(thumbnail(clear(40), AREA)) is None


def test_both_ends_correct_the_place_and_the_shape():
    expected = start()
    forward = answers(expected, map(covered, GAP))
    seen = CLIP.truth(41)
    wider = Mask.from_array(np.repeat(seen.pixels, 2, axis=1), seen.x, seen.y)
    both = list(expected.bridge(thumbnail(clear(41), AREA), wider))
    assert [bool(each) for each in both] == [bool(each) for each in forward]
    assert dice(both[-1].mask, wider) > 0.9 > 0.75 > dice(forward[-1].mask, wider)
    assert dice(both[2].mask, CLIP.truth(3)) > 0.8
    assert both[-1].margin < both[20].margin < forward[20].margin


def test_a_far_end_in_another_plane_changes_nothing():
    expected = start()
    forward = answers(expected, map(covered, range(1, 10)))
    other = SimulatedClip(frames=1, width=384, height=288, seed=5, ablation=False)
    assert list(expected.bridge(thumbnail(other.read(0)[::-1], AREA), other.truth(0))) == forward


def test_it_works_within_a_scan_area_and_on_a_lesion_of_one_pixel():
    area = (100, 30, 484, 318)
    expected = ExpectedOutline(
        thumbnail(clear(0), AREA),
        Mask(CLIP.truth(0).x + 100, CLIP.truth(0).y + 30, CLIP.truth(0).pixels),
        area,
        find_cover,
    )
    on_screen, plain = (answers(each, map(covered, range(1, 6)))[-1].mask for each in (expected, start()))
    assert np.array_equal(on_screen.within(area), plain.within(AREA))
    speck = ExpectedOutline(thumbnail(clear(0), AREA), Mask.from_array([[1]], 383, 287), AREA, find_cover)
    assert not any(answers(speck, map(clear, range(1, 4))))
