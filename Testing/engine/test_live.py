"""Live tracking: the policy on a clock of our own, then the API with the real model and a real stream."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from emasam import Editor, EmasamError, Live, Outline, Prompt, Result, Settings, State, open_video, track
from emasam.core.job import Answer, ModelInfo
from emasam.core.masks import Mask, dice
from emasam.core.pixels import to_rgb
from emasam.core.video import ArrayVideo
from emasam.live.recording import LOG_NAME, recover
from emasam.live.session import Session
from emasam.simulation import SimulatedClip
from emasam.simulation.bubbles import paint_bubbles
from emasam.tracking import tracker
from support import openigtlink
from support.clips import rectangle
from support.manual import examples
from support.probes import PATIENCE
from support.screens import screen, zoomed_screen

SETTINGS = Settings(model="tiny", size=256)
PICTURE = np.zeros((48, 64), np.uint8)
BOX = (10, 10, 30, 30)
VESSEL = rectangle(255, 105, 295, 150)


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def session(clock):
    """Marked on its first frame."""
    made = Session(SETTINGS, clock=clock)
    made.push(PICTURE)
    made.set_prompt(1, Prompt(0, BOX))
    return made


@pytest.fixture(scope="module")
def video():
    return SimulatedClip(frames=10, width=320, height=240, ablation=False)


def answer(session, request=None):
    """In the model's place, where only the order and the times matter."""
    request = request or session.next_request()
    is_mark = any(session.lesions[label].prompt_on(request.arrival.number) for label in request.visit.labels)
    outlines = (
        Outline(label, request.visit.frame, rectangle(*BOX), 1.0, State.VISIBLE, is_mark)
        for label in request.visit.labels
    )
    session.answered(Answer(tuple(outlines)))
    return request


def test_after_the_marked_frame_only_the_newest_is_taken_and_one_at_a_time(session):
    for _ in range(5):
        session.push(PICTURE)
    assert answer(session).arrival.number == 0
    busy = session.next_request()
    for _ in range(5):
        session.push(PICTURE)
    assert session.next_request() is None
    answer(session, busy)
    last = answer(session)
    assert (busy.arrival.number, last.arrival.number, last.visit.frame) == (5, 10, busy.visit.frame + 1)
    assert session.next_request() is None
    assert session.outlines()[1].frame == 10


def test_the_outline_goes_when_frames_stop_and_when_it_comes_too_late(session, clock):
    answer(session)
    clock.now = 0.9
    assert list(session.outlines()) == [1]
    clock.now = 1.1
    assert session.outlines() == {}
    assert "No frames are arriving" in str(session.status())

    session.push(PICTURE)
    slow = session.next_request()
    clock.now = 2.6
    session.push(PICTURE)
    answer(session, slow)
    assert session.outlines() == {}
    assert "no outline of the last 1 s" in str(session.status())
    answer(session)
    assert (list(session.outlines()), session.status().why_hidden) == ([1], None)


def test_rates_and_delay(session, clock):
    answer(session)
    request = None
    for tick in range(1, 62):
        clock.now = tick / 30
        session.push(PICTURE)
        if tick % 3 == 1:
            if request:
                answer(session, request)
            request = session.next_request()
    assert str(session.status()) == "30.0 frames a second arrive, 10.0 are outlined. Delay 100 ms."


def test_an_answer_on_its_way_is_dropped_for_a_lesion_marked_again_or_removed(session):
    session.set_prompt(2, Prompt(0, BOX))
    session.set_prompt(3, Prompt(0, BOX))
    for _ in range(3):
        answer(session)
    session.push(PICTURE)
    late = session.next_request()
    session.push(PICTURE)
    session.set_prompt(1, Prompt(0, include=[(40, 20)]))
    session.lesions = {label: session.lesions[label] for label in (1, 2)}
    session.answered(
        Answer(tuple(Outline(n, late.visit.frame, rectangle(*BOX), 1.0, State.VISIBLE) for n in (1, 2, 3)))
    )
    assert list(session.outlines()) == [2]
    assert list(session.next_request().job.lesions) == [1, 2]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda session: session.push(PICTURE[:32]), "changed size from 64×48 to 64×32"),
        (lambda session: session.push(np.zeros((20, 48, 64))), "one 2D image"),
        (lambda session: session.push(None), "one 2D image"),
        (lambda session: session.set_prompt(1, Prompt(0, include=[(70, 5)])), "outside the 64×48 image"),
        (lambda session: session.set_prompt(2, Prompt(0, exclude=[(5, 5)])), "Mark where the lesion is"),
        (lambda session: session.set_prompt(0, Prompt(0, BOX)), "from 1 to 255"),
        (lambda _: Session(SETTINGS).set_prompt(1, Prompt(0, BOX)), "No frame has arrived"),
        (lambda _: Session(SETTINGS, max_age=0), "above 0 seconds"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(session, misuse, message):
    before = dict(session.lesions)
    with pytest.raises(EmasamError, match=message):
        misuse(session)
    assert (session.lesions, session.status().frames) == (before, 1)


def test_a_reused_buffer_and_16_bits_that_start_on_black(video):
    session, picture = Session(SETTINGS), video.read(0)
    session.push(np.zeros(picture.shape, np.uint16))
    session.push(picture.astype(np.uint16) * 256)
    assert np.array_equal(session.newest.image, picture)
    buffer = picture.copy()
    session.push(buffer)
    buffer[:] = 0
    assert np.array_equal(session.newest.image, picture)


def test_a_recording_keeps_pixels_and_times_and_is_never_overwritten(tmp_path, clock):
    noise = np.random.default_rng(0).integers(0, 256, (3, 33, 47, 3), np.uint8)
    frames, times = [noise[0, ..., 0], noise[1], noise[2, ..., 0]], [0, 0.04, 2.5]
    session = Session(SETTINGS, tmp_path, whole_screen=True, clock=clock)
    for frame, seconds in zip(frames, times, strict=True):
        clock.now = 100 + seconds
        session.push(frame)
    session.close()
    with pytest.raises(EmasamError, match="already holds a recording"):
        Session(SETTINGS, tmp_path)
    with pytest.raises(EmasamError, match="cannot be written"):
        Session(SETTINGS, tmp_path / "result.emasam" / "folder")
    with open_video(tmp_path / "recording.mkv") as recorded, Result.load(tmp_path) as result:
        assert recorded.info == result.job.video
        assert all(np.array_equal(recorded.read(index), frames[index]) for index in (2, 1, 0))
        assert [recorded.seconds(index) for index in range(3)] == pytest.approx(times)


@pytest.mark.parametrize(
    ("look", "side"), [("shaded down", "top"), ("coloured", "left"), ("inverted", "bottom")]
)
def test_a_recording_keeps_the_picture_and_not_the_name_even_after_a_blank_start(tmp_path, clock, look, side):
    made, session = screen(look, side), Session(SETTINGS, tmp_path, clock=clock)
    frames = [np.zeros_like(made.frames[0])] * 6 + [*made.frames] * 2
    for number, frame in enumerate(frames):
        clock.now = number / 4
        session.push(frame)
    session.close()
    with open_video(tmp_path / "recording.mkv") as recorded:
        for number in range(6, len(frames)):
            kept = to_rgb(recorded.read(number))
            assert not kept[made.name].any()
            assert (kept == frames[number])[made.picture].mean() > 0.99


def test_a_recording_keeps_each_frames_pose(tmp_path):
    poses = [np.diag([0.2, 0.2, 1, 1]) + np.eye(4, k=1) * [0, 0, 0, step] for step in range(3)]
    session = Session(SETTINGS, tmp_path, clock=Clock())
    for pose in (poses[0], None, poses[2]):
        session.push(PICTURE, pose)
    with pytest.raises(EmasamError, match="4×4"):
        session.push(PICTURE, [1, 2, 3])
    session.close()
    info = Result.load(tmp_path).job.video
    assert (info.frames, info.pose(1), info.spacing_mm) == (3, None, pytest.approx((0.2, 0.2)))
    assert info.pose(2) == pytest.approx(poses[2])


def test_every_arriving_frame_gets_the_outline_moved_to_it_while_the_network_is_busy(tmp_path, clock, video):
    session, truth = Session(SETTINGS, tmp_path, clock=clock), video.truth(0)
    session.push(video.read(0))
    session.set_prompt(1, Prompt(0, mask=truth))
    session.answered(
        Answer((Outline(1, session.next_request().visit.frame, truth, 1.0, State.VISIBLE, True),))
    )
    for frame in range(1, 6):
        session.push(np.roll(video.read(0), 3 * frame, axis=1))
        session.next_request()
        shown, moved = session.outlines()[1], replace(truth, x=truth.x + 3 * frame)
        assert (shown.frame, shown.examined, dice(shown.mask, moved) > 0.93) == (frame, False, True)
    assert dice(truth, moved) < 0.8
    session.close()
    with Result.load(tmp_path) as result:
        assert (result.outline(5).mask, result.pending().visits) == (shown.mask, [])


def test_an_expected_outline_moves_with_the_tissue_and_keeps_its_shape_under_a_seething_cloud(clock, video):
    session, truth = Session(SETTINGS, clock=clock), video.truth(0)
    session.push(video.read(0))
    session.set_prompt(1, Prompt(0, mask=truth))
    answer(session)
    session.push(paint_bubbles(video.read(0), truth, 1, 3, 0))
    step = session.next_request().visit.frame
    session.answered(Answer((Outline(1, step, Mask(), 0.0, State.HIDDEN, expected=truth),)))
    session.push(np.roll(paint_bubbles(video.read(0), truth, 1, 3, 1), 8, axis=1))
    expected = session.outlines()[1].expected
    assert np.array_equal(expected.pixels, truth.pixels)
    assert (expected.x, expected.y) == pytest.approx((truth.x + 8, truth.y), abs=2)


def test_removing_a_lesion_can_be_undone_in_the_recording_even_if_its_label_was_used_again(tmp_path):
    session = Session(SETTINGS, tmp_path, whole_screen=True, clock=Clock())
    for box in (BOX, (20, 20, 40, 40)):
        session.push(PICTURE)
        session.lesions = {}
        session.set_prompt(1, Prompt(0, box))
        answer(session)
    session.close()
    with Result.load(tmp_path) as result:
        assert [(outline.label, outline.frame) for outline in result.outlines()] == [(1, 1)]
        assert Editor(result).undo()
        assert (result.job.lesions[2].prompts[0].box, result.outline(0, 2).mask) == (BOX, rectangle(*BOX))


def test_a_recording_takes_a_change_of_depth_from_the_poses(tmp_path):
    session = Session(SETTINGS, tmp_path, spacing_mm=(0.1, 0.1), clock=Clock())
    for size in (0.1, 0.1, 0.2):
        session.push(PICTURE, np.diag([size, size, 1, 1]))
    session.close()
    info = Result.load(tmp_path).job.video
    assert [info.spacing(frame)[0] for frame in range(3)] == pytest.approx([0.1, 0.1, 0.2])


def test_a_pixel_size_given_at_the_start_ends_where_the_depth_changes(tmp_path):
    session = Session(SETTINGS, tmp_path, spacing_mm=(0.1, 0.1), clock=Clock())
    session.push(np.zeros_like(zoomed_screen()))
    for frame in range(1, 8):
        session.push(zoomed_screen((1, 1) if frame < 5 else (0.75, 0.75), shift=frame))
    session.close()
    info = Result.load(tmp_path).job.video
    assert [bool(info.spacing(frame)) for frame in range(8)] == [True] * 5 + [False] * 3


def test_a_click_near_the_outline_on_show_refines_it(session):
    answer(session)
    session.push(PICTURE)
    answer(session)
    session.add_to_prompt(1, Prompt(0, exclude=[(28, 28)]))
    session.add_to_prompt(1, Prompt(0, include=[(8, 20)]))
    expected = Prompt(1, None, [(8, 20)], [(28, 28)], rectangle(*BOX), borrowed=True)
    assert session.open_prompt(1) == expected


def test_a_recording_ends_whole_before_the_disk_is_full(tmp_path, monkeypatch):
    session = Session(SETTINGS, tmp_path, clock=Clock())
    session.push(PICTURE)
    session.push(PICTURE)
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(EmasamError, match="nearly full"):
        session.push(PICTURE)
    session.close()
    with open_video(tmp_path / "recording.mkv") as recorded, Result.load(tmp_path) as result:
        assert len(recorded) == result.job.video.frames == 2


CRASH = """
import os, sys
import numpy as np
from emasam import Mask, Outline, Prompt, Settings, State
from emasam.core.job import Answer, ModelInfo
from emasam.live.session import Session

session = Session(Settings(), sys.argv[1], clock=lambda: frame / 100)
session.credit(ModelInfo("tiny", "weights", 256, "cpu", "float32", "1.0.0"))
for frame, picture in enumerate(np.random.default_rng(0).integers(0, 256, (60, 128, 160), np.uint8)):
    session.push(picture)
    if frame in (0, 59):
        session.set_prompt(1, Prompt(0, (10, 10, 30, 30)))
    step, mask = session.next_request().visit.frame, Mask(frame, 10, np.ones((5, 5), bool))
    session.answered(Answer((Outline(1, step, mask, 1.0, State.VISIBLE, frame in (0, 59)),)))
os._exit(1)
"""


@pytest.mark.parametrize("torn_bytes", [0, 9])
def test_a_crash_costs_a_recording_only_its_last_frames(tmp_path, torn_bytes):
    subprocess.run([sys.executable, "-c", CRASH, tmp_path], check=False)
    for file in tmp_path.iterdir():
        os.truncate(file, file.stat().st_size - torn_bytes)
    recover(tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["recording.mkv", "result.emasam"]
    with open_video(tmp_path / "recording.mkv") as recorded, Result.load(tmp_path) as result:
        assert recorded.info == result.job.video
        assert len(recorded) >= 60 - 32 - 3
        assert recorded.read(len(recorded) - 1).std() > 50
        assert [outline.mask.x for outline in result.outlines()] == list(range(len(recorded)))
        assert (result.pending().visits, result.runs()[0].engine.size) == ([], 256)


@pytest.mark.parametrize(
    "damage",
    [
        (b'["outline", {', b'["outline"; {'),
        (b'["outline", {', b'["outlyne", {'),
        (b'"label"', b'"lapel"'),
        (b'"state": "visible"', b'"state": "visibla"'),
        (b'"mask": "', b'"mask": "A'),
        (b'"video"', b'"vidao"'),
        (b'"weights"', b'"waights"'),
        (b'["job", {', b'["job", 7, {'),
    ],
)
def test_a_damaged_log_is_named_in_one_line_and_kept(tmp_path, damage):
    session = Session(SETTINGS, tmp_path / "open", whole_screen=True, clock=Clock())
    session.credit(ModelInfo("tiny", "weights", 256, "cpu", "float32", "1.0.0"))
    session.push(PICTURE)
    session.set_prompt(1, Prompt(0, BOX))
    answer(session)
    log = (tmp_path / "open" / LOG_NAME).read_bytes()
    session.close()
    (tmp_path / "open" / "result.emasam").unlink()
    (tmp_path / "open" / LOG_NAME).write_bytes(log.replace(*damage))
    with pytest.raises(EmasamError, match=rf"^.*{LOG_NAME}: it is damaged[^\n]*$"):
        recover(tmp_path / "open")
    assert sorted(file.name for file in (tmp_path / "open").iterdir()) == ["recording.mkv", LOG_NAME]


def test_a_recording_of_nothing_leaves_nothing(tmp_path):
    Session(SETTINGS, tmp_path).close()
    assert list(tmp_path.iterdir()) == []


def test_a_recording_holds_no_frames_in_memory(tmp_path):
    session = Session(SETTINGS, tmp_path, clock=Clock())
    session.push(PICTURE)
    session.set_prompt(1, Prompt(0, BOX))
    answer(session)
    tracemalloc.start()
    for _ in range(1000):
        session.push(PICTURE)
        answer(session)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    session.close()
    assert held / 1000 < PICTURE.nbytes / 3


def test_the_policy_needs_no_torch():
    code = "import sys, emasam.live.session; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_stream_that_is_kept_up_with_gives_what_tracking_its_recording_gives(model, video, tmp_path):
    with openigtlink.connection() as transmit, Live(SETTINGS, record=tmp_path, model=model) as live:
        for frame in range(5):
            live.push(transmit(to_rgb(video.read(frame))).image)
            if frame == 0:
                live.mark(box=video.prompt.box)
            assert live.wait(PATIENCE)
    with pytest.raises(EmasamError, match="has ended"):
        live.push(video.read(5))
    with Result.load(tmp_path) as recorded:
        assert not recorded.pending().visits
        assert recorded.runs()[0].engine == model.engine
        assert dice(recorded.outline(4).mask, video.truth(4)) > 0.8
        clip = ArrayVideo([video.read(frame) for frame in range(5)])
        with track(clip, video.prompt, SETTINGS, model=model) as tracked:
            assert all(dice(o.mask, tracked.outline(o.frame).mask) > 0.95 for o in recorded.outlines())


def test_marking_another_lesion_leaves_the_first_as_it_was(model, video, monkeypatch):
    monkeypatch.setattr(tracker, "CHECKPOINT_SECONDS", 0)

    def follow(marks):
        with Live(SETTINGS, max_age=PATIENCE, model=model) as live:
            for frame in range(5):
                with live._changed:  # so the network gets the frame only with its prompts, unless we wait
                    live.push(video.read(frame))
                    assert frame != 2 or live.wait(PATIENCE)
                    for label, mark in marks.get(frame, {}).items():
                        live.mark(label, **mark)
                assert live.wait(PATIENCE)
            return live.outlines()

    first = {0: {1: {"box": video.prompt.box}}}
    alone = follow(first)
    both = follow(first | {2: {2: {"box": video.truth(2).box}}, 3: {2: {"mask": VESSEL}}})
    assert (both[1].mask, both[1].confidence) == (alone[1].mask, alone[1].confidence)
    assert dice(both[2].mask, VESSEL) > 0.5


def test_a_baseline_method_can_be_marked_again_and_removed(model, video):
    with Live(replace(SETTINGS, method="paper"), max_age=PATIENCE, model=model) as live:
        for frame, box in enumerate((VESSEL.box, video.truth(1).box, None)):
            live.push(video.read(frame))
            assert live.wait(PATIENCE)
            if box:
                live.mark(box=box)
            assert live.wait(PATIENCE)
        assert dice(live.outlines()[1].mask, video.truth(2)) > 0.7
        live.remove(1)
        assert (live.outlines(), live.status().why_hidden) == ({}, "Mark the lesion.")


def test_a_failure_of_the_model_reaches_the_caller_and_the_recording_is_kept(model, tmp_path, monkeypatch):
    def fail(*_):
        raise EmasamError("Out of memory.")

    monkeypatch.setattr(tracker.Tracker, "visit", fail)
    with Live(SETTINGS, record=tmp_path, model=model) as live:
        live.push(PICTURE)
        live.mark(box=BOX)
        with pytest.raises(EmasamError, match="Out of memory"):
            live.wait(PATIENCE)
    with open_video(tmp_path / "recording.mkv") as recorded:
        assert len(recorded) == 1


def test_the_manuals_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,) = examples("live.md", "python")
    openigtlink.run_example(code, monkeypatch)
    *_, status, state = capsys.readouterr().out.splitlines()
    assert "are outlined. Delay" in status
    assert state == "visible"
