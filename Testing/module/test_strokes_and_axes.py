"""The arithmetic behind the tools, the drawn outlines and the timeline's axis."""

import numpy as np
import pytest

from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from EMASAMSegmentLib.panel.tools import toolClasses
from EMASAMSegmentLib.scene.drawings import contours
from EMASAMSegmentLib.session import strokes
from EMASAMSegmentLib.session.strokes import Stroke
from EMASAMSegmentLib.session.time_axis import Clock, Span, ticks, timeText
from support.clips import rectangle


def stroke(*points):
    return Stroke(3, (100, 80), points)


def test_each_file_of_a_tool_registers_it():
    names = [tool.name for tool in toolClasses() if tool.isInRow]
    assert names == ["Box", "Include", "Exclude", "Lasso", "Scribble", "Brush"]


def test_a_box_is_dragged_in_any_direction_and_ends_at_the_frames_edge():
    assert strokes.boxPrompt(stroke((120, 59.5), (0, 0), (9.5, -20))) == Prompt(3, (10, 0, 100, 60))


@pytest.mark.parametrize("make", [strokes.boxPrompt, strokes.lassoPrompt, strokes.scribblePrompt])
def test_a_stroke_beside_the_picture_is_refused(make):
    with pytest.raises(EmasamError, match="on the picture"):
        make(stroke((-30, 10), (-10, 10), (-10, 50)))


def test_a_corner_can_be_dragged_past_its_opposite_and_deleting_one_deletes_the_box():
    prompt = Prompt(3, (10, 10, 30, 30), include=[(20, 20)])
    corner = strokes.handleNear(prompt, (11, 9), reach=3)
    assert strokes.moved(prompt, corner, (49.5, 39.5), (100, 80)).box == (30, 30, 50, 40)
    assert strokes.without(prompt, corner) == Prompt(3, include=[(20, 20)])
    assert strokes.without(Prompt(3, prompt.box), corner) is None


def test_a_brush_of_one_pixel_paints_one_pixel():
    assert strokes.painted(Mask(), stroke((5.2, 6.8)), 1, erases=False) == rectangle(5, 7, 6, 8)


def test_contours_are_closed_and_run_along_the_pixels_edges_and_around_holes():
    pixels = rectangle(10, 20, 40, 50).to_array(60, 60) ^ rectangle(20, 30, 25, 35).to_array(60, 60)
    lines = contours(Mask.from_array(pixels))
    assert all(np.array_equal(line[0], line[-1]) for line in lines)
    bounds = sorted((*line.min(axis=0), *line.max(axis=0)) for line in lines)
    assert bounds == [(9.5, 19.5, 39.5, 49.5), (19.5, 29.5, 24.5, 34.5)]


def test_ticks_are_round_times_of_the_recording_or_else_its_frame_numbers():
    part = range(1100, 2100)
    timed, untimed = (Clock.of(VideoInfo(3000, 32, 32, fps).excerpt(part)) for fps in (20, None))
    assert ticks(timed, Span(1000), 4) == [(100, "1:00"), (400, "1:15"), (700, "1:30")]
    assert ticks(untimed, Span(1000), 3) == [(400, "1500"), (900, "2000")]
    assert ticks(Clock.of(VideoInfo(1, 32, 32, 20)), Span(1), 4) == [(0, "0.0 s")]
    assert timeText(59.97, 1) == "1:00.0"


def test_zooming_keeps_a_frame_in_its_place_and_the_span_in_the_clip():
    span = Span(1000)
    span.zoom(10, 800)
    assert span.frames == range(720, 820)
    span.reveal(999)
    span.shift(0.5)
    assert span.frames == range(900, 1000)
    span.zoom(0.01, 950)
    assert span.isWhole
