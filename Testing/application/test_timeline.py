"""Moving through a clip, and ranges of it."""

import csv

import numpy as np
import pytest

from emasam.core.masks import Mask, dice
from emasam.core.outlines import Outline, State
from support.application import clips
from support.application.clips import VIDEO

GREEN, AMBER, RED, BLUE = "#3fae5e", "#f0a818", "#d43d3d", "#3d8bd4"


def along(app, share, down=0.9):
    left, top, right, bottom = app.run("bounds(control('Timeline'))")
    return round(left + 7 + share * (right - left - 7)), round(top + down * (bottom - top))


def colors(app):
    """Of each frame's column."""
    app.settle()
    screen, places = app.screen.picture(), (along(app, (frame + 0.2) / 12, 0.91) for frame in range(12))
    return ["#" + bytes(screen.getpixel(place)[:3]).hex() for place in places]


def select(app, first, last):
    start, end = (along(app, (frame + 0.5) / 12) for frame in (first, last))
    app.screen.send("mousemove", *start, "keydown", "shift", "mousedown", 1, "mousemove", *end)
    app.screen.send("mouseup", 1, "keyup", "shift")
    app.settle()


def lines(app, name):
    app.reveal(name)
    return app.run("box = control(name); [box.item(row).text() for row in range(box.count)]", name=name)


@pytest.fixture
def doubtful(app):
    clips.openSample(app)
    app.run("logic.marks.setMask(0, truth)", truth=VIDEO.truth(0))
    states = {2: State.UNCERTAIN, 6: State.HIDDEN, 7: State.HIDDEN, 8: State.HIDDEN}
    masks = {f: Mask() if states.get(f) is State.HIDDEN else VIDEO.truth(f) for f in range(1, 11)}
    clips.addOutlines(app, *(Outline(1, f, masks[f], 0.25, states.get(f, State.VISIBLE)) for f in masks))


def test_states_show_and_lead_to_their_frames(app, doubtful):
    shown = colors(app)
    assert shown[:11] == [GREEN] * 2 + [AMBER] + [GREEN] * 3 + [RED] * 3 + [GREEN] * 2
    assert shown[11] not in (GREEN, AMBER, RED)
    app.key("d")
    assert app.read("State") == "Uncertain (0.25)\n0.13 s"
    assert lines(app, "Hidden stretches") == ["6–8: from 0.4 s, for 0.2 s"]
    app.pick("Hidden stretches", 0)
    assert app.run("logic.clip.frame") == 6
    app.pick("Marks", 0)
    assert app.run("logic.clip.frame") == 0


def test_a_frame_a_range_and_the_clip_are_accepted(app, doubtful):
    app.key("d", "a")
    select(app, 4, 6)
    app.press("Accept")
    assert [frame for frame, color in enumerate(colors(app)) if color == BLUE] == [2, 4, 5, 6]
    assert app.read("State").startswith("Accepted as hidden")
    app.press("Accept")
    assert app.run("logic.result.accepted_frames()") == [2, 4, 5]
    app.press("Accept clip")
    assert colors(app)[:11] == [BLUE] * 11


def test_a_range_is_tracked_marked_and_exported(app, tmp_path):
    clips.openSample(app)
    app.drawBox(VIDEO.prompt.box)
    select(app, 0, 8)
    app.press("Track")
    app.finish()
    assert app.run("logic.result.tracked_frames()") == list(range(9))

    select(app, 5, 3)
    app.press("Not visible")
    app.finish()
    assert lines(app, "Marks") == ["0: box", "3–5: not visible"]
    assert [bool(mask) for mask in clips.masks(app)[:6]] == [True] * 3 + [False] * 3
    assert not app.run("logic.result.out_of_date()")

    app.key("Escape", "comma", "m", *["period"] * 4, "m")
    assert app.run("logic.review.selection") == range(2, 7)
    app.press("Export")
    app.answerFile(tmp_path)
    with (tmp_path / "frames.csv").open() as table:
        assert [row["state"] == "hidden" for row in csv.DictReader(table)] == [False, True, True, True, False]


def test_each_lesion_has_a_row_that_selects_it(app, doubtful):
    app.press("Add lesion")
    app.clickAt(along(app, 0.5, 0.45))
    assert app.run("logic.marks.label, logic.clip.frame") in ((1, 5), (1, 6))
    app.clickAt(along(app, 0.5, 0.9))
    assert app.get("Lesion", "currentText") == "Lesion 2"


def test_the_panel_and_the_toolbar_play_as_one_at_the_clips_rate(app):
    clips.openSample(app)
    assert app.run("logic.clip.browser.GetPlaybackRateFps()") == pytest.approx(15, abs=0.01)
    app.press("pushButton_VcrPlayPause")
    app.waitUntil("logic.clip.frame > 0")
    app.press("Play")
    assert not app.run("logic.clip.browser.GetPlaybackActive()")


def test_the_wheel_zooms_also_where_the_panel_scrolls(app, laptop, tmp_path):
    app.run("logic.importVideo(path); None", path=clips.writeMovie(tmp_path / "clip.mp4", frames=120))
    clips.useTheme(app, "Dark Slicer")
    app.run("area = next(one for one in ancestors(panel()) if one.inherits('QScrollArea'))")
    assert app.run("area.verticalScrollBar().maximum") > 0
    app.screen.send("mousemove", *along(app, 0.001), "click", "--repeat", 12, "--delay", 20, 4)
    app.clickAt(along(app, 11.5 / 12))
    assert app.run("logic.clip.frame") == 11


def test_a_long_clip_zooms_plays_tracks_and_keeps_the_recordings_numbers(app, tmp_path):
    app.press("Import video")
    app.type("Import path", clips.writeMovie(tmp_path / "long.mp4", frames=1500), then=None)
    app.type("Import first", 240, then=None)
    app.press("Import go")
    assert not app.run("slicer.util.getNodesByClass('vtkMRMLSequenceNode')")
    app.type("Frame", 1200)
    assert app.read("State") == "Not tracked\n1:12.00, file's frame 1440"
    app.drawBox(VIDEO.prompt.box)

    app.screen.send("mousemove", *along(app, 1200.5 / 1260), "click", "--repeat", 12, "--delay", 20, 4)
    app.settle()
    select(app, 11, 11)
    frame = app.run("logic.clip.frame")
    assert 1195 <= frame <= 1206
    app.press("Track")
    app.finish()
    assert dice(app.run("logic.tracking.mask(logic.clip.frame, 1)"), VIDEO.truth(frame % 12)) > 0.7

    app.key("Escape", "p")
    app.waitUntil("logic.clip.frame != frame", frame=frame)
    app.key("p")
    frame = app.run("logic.clip.frame")
    picture = app.run("slicer.util.arrayFromVolume(logic.clip.volume)[0, ..., 0].copy()")
    assert np.abs(picture.astype(int) - VIDEO.read(frame % 12)).mean() < 3
