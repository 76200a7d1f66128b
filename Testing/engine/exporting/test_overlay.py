"""What the overlay video shows, and what it never does."""

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from emasam.core.job import Answer, Job
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion, Prompt
from emasam.core.video import ArrayVideo
from emasam.exporting.drawing import Drawing
from emasam.exporting.exports import export
from emasam.imaging.scan_area import find_scan_area
from emasam.imaging.shown_area import shown_area_of
from emasam.store.result import Result
from support.clips import rectangle
from support.screens import screen

GREY = ArrayVideo(np.full((4, 240, 320), 120, np.uint8), fps=20, spacing_mm=0.1)
LESION = rectangle(100, 100, 160, 150)


def tracked(video, mask, area=None, frames=range(1, 4)):
    result = Result.create(Job(video.info, {1: Lesion([Prompt(frames[0], box=mask.box)])}, scan_area=area))
    result.add(Answer(tuple(Outline(1, frame, mask, 0.9, State.VISIBLE) for frame in frames)))
    return result


def overlay(result, video, folder):
    with av.open(export(result, video, folder, ["mp4"])[1]) as container:
        return {
            frame.time: frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)
        }


def test_it_shows_the_outline_and_only_the_scan_area(tmp_path):
    area = rectangle(50, 40, 251, 201)
    area.pixels[:40, -40:] = False
    frames = overlay(tracked(GREY, LESION, area), GREY, tmp_path)
    assert list(frames) == pytest.approx([0, 0.05, 0.1])
    picture = frames[0]
    assert picture.shape == (162, 202, 3)
    assert picture[:30, -30:].max() < 10
    red, green, _ = picture[60, 80]
    assert green > red + 50
    assert picture[85, 80] == pytest.approx([120] * 3, abs=4)


def test_a_name_that_flashes_up_on_one_frame_of_many_is_blacked_out(tmp_path):
    frames = np.full((40, 240, 320), 120, np.uint8)
    named = Image.fromarray(frames[1])
    ImageDraw.Draw(named).text((100, 190), "Familyname, Ava", 255, ImageFont.load_default(15))
    frames[1] = named
    video = ArrayVideo(frames, fps=20)
    assert 1 not in video.samples(12)
    with_name, after, _ = overlay(tracked(video, LESION), video, tmp_path).values()
    assert with_name[frames[1] > 120].max() < 30
    assert after[frames[1] > 120].min() > 100


def test_equal_frames_differ_by_their_numbers(tmp_path):
    first, second, _ = overlay(tracked(GREY, LESION), GREY, tmp_path).values()
    assert abs(first - second)[:20, :120].max() > 100
    assert abs(first - second)[30:].max() < 20


def test_a_shaded_banner_is_left_out_though_the_tracker_took_it_for_picture(tmp_path):
    made = screen("shaded along", "top", seed=3)
    made.frames[made.name[None] & np.ones((4, 1, 1), bool)] = 255, 0, 255
    video = ArrayVideo(made.frames)
    result = tracked(video, rectangle(300, 200, 340, 240), rectangle(0, 0, 640, 470))
    for picture in overlay(result, video, tmp_path).values():
        assert (picture[..., 0] - picture[..., 1]).max() < 60


def test_a_lesion_outside_the_found_area_is_not_blacked_out(tmp_path):
    made = screen("flat", "top", seed=1)
    made.frames[:, 420:460, 10:50] = 140
    video = ArrayVideo(made.frames)
    result = tracked(video, rectangle(10, 420, 50, 460), find_scan_area(video))
    assert result.job.scan_area is None
    shown = shown_area_of(result, video)
    assert overlay(result, video, tmp_path)[0][440 - shown.y, 30 - shown.x] == pytest.approx([140] * 3, abs=6)


def test_an_expected_outline_is_white_and_broken_within_its_hatched_margin():
    result = tracked(GREY, LESION)
    result.add(Answer((Outline(1, 2, Mask(), 0.1, State.HIDDEN, expected=LESION, expected_margin=12),)))
    drawing = Drawing(GREY.read(2))
    assert [text for text, _ in drawing.lesions(result, 2)] == ["Lesion: hidden, expected here ±1.2 mm"]
    assert set(map(tuple, drawing.pixels[100, 100:160].tolist())) == {(0, 0, 0), (255, 255, 255)}
    changed = Mask.from_array((drawing.pixels != 120).any(axis=2))
    assert changed.box == (88, 88, 172, 162)
    assert not changed.within((101, 101, 159, 149)).any()


def test_an_outline_that_is_out_of_date_is_named_and_not_drawn():
    result, drawing = tracked(GREY, LESION), Drawing(GREY.read(2))
    result.outdate(1, [2])
    assert [text for text, _ in drawing.lesions(result, 2)] == ["Lesion: out of date"]
    assert (drawing.pixels == 120).all()
