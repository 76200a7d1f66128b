"""Following a volume node, fed by a real OpenIGTLink stream or by a playing sequence."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import slicer

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask, dice
from emasam.core.pixels import to_rgb
from emasam.live.session import Session
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.linking import LinkedClip
from support import openigtlink
from support.clips import rectangle
from support.slicer_app import scenes
from support.slicer_app.scanner import Scanner
from support.slicer_app.scenes import centre
from support.slicer_app.user import waitUntil

VESSEL = rectangle(255, 105, 295, 150)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only as frames are sent, so no outline goes stale by accident on a slow machine."""
    made = SimpleNamespace(now=0.0)
    monkeypatch.setattr("EMASAMSegmentLib.session.live.Session", partial(Session, clock=lambda: made.now))
    return made


@pytest.fixture(scope="module")
def connection():
    with openigtlink.connection() as made:
        yield made


@pytest.fixture
def transmit(connection, clock):
    def send(*message):
        clock.now += 0.05
        return connection(*message)

    return send


@pytest.fixture
def scanner(user, transmit, video):
    user.expand("Live")
    return Scanner(transmit, video.read(0))


def catchUp(user):
    user.settle()
    live = user.logic.live
    waitUntil(lambda: not live.isActive or (live.engine and live.session.is_up_to_date))
    assert live.error is None
    user.settle()


def follow(user, scanner, video, record=None):
    live = user.logic.startLive(scanner.volume, record)
    live.mark(video.prompt.box)
    scanner.send(video.read(1))
    catchUp(user)
    return live


def onShow(volume, label=1):
    node = slicer.util.getFirstNodeByName(f"{volume.GetName()} live lesions")
    identifier = f"EMASAMSegment_{label}"
    return Mask.from_array(slicer.util.arrayFromSegmentBinaryLabelmap(node, identifier, volume)[0])


def isTinted(user, pixel):
    red, green, _ = user.colorAt(pixel)
    return green > red + 15


def test_marking_a_stream_recording_it_and_going_on_with_the_recording(
    user, scanner, video, answers, tmp_path
):
    logic = user.logic
    user.choose("Live volume", "Image_Reference")
    user.press("Record")
    answers.append(tmp_path)
    user.press("Start live")
    assert "Stop live tracking first" in user.whyDisabled("quality")
    assert "Stop live tracking first" in user.whyDisabled("Track")

    scanner.send(video.read(1))
    user.drag(np.subtract(video.prompt.box[:2], 0.5), np.subtract(video.prompt.box[2:], 0.5))
    assert np.allclose(logic.live.onShow.box, video.prompt.box, atol=0.6)
    scanner.send(video.read(2))
    catchUp(user)
    assert dice(onShow(scanner.volume), video.truth(2)) > 0.8
    assert isTinted(user, centre(video.truth(2)))
    assert logic.live.onShow is None

    user.press("Add lesion")
    user.type("Lesion", "Vessel")
    user.drag(VESSEL.box[:2], VESSEL.box[2:])
    scanner.send(video.read(3))
    catchUp(user)
    user.choose("Lesion", "Lesion 1")
    refined = onShow(scanner.volume)
    user.press("Include")
    user.click(centre(refined))
    assert logic.live.onShow.mask == refined
    scanner.send(video.read(4))
    catchUp(user)
    assert dice(onShow(scanner.volume), video.truth(4)) > 0.8
    assert dice(onShow(scanner.volume, 2), VESSEL) > 0.5
    assert all(
        text in user.read("Status") + user.read("Live status")
        for text in ("a second", "Delay", "Vessel: ", "5 frames")
    )
    shown = onShow(scanner.volume)

    user.press("Start live")
    (folder,) = tmp_path.iterdir()
    assert user.read("Message") == f"The recording is in {folder}."
    assert "0.2 mm a pixel" in user.read("Clip facts")
    for recorded, sent in ((logic.clip.read(frame), video.read(frame)) for frame in range(5)):
        assert np.array_equal(recorded[recorded > 0], sent[recorded > 0])  # text around the picture is black
        assert (recorded == sent).mean() > 0.9
    assert scenes.shownMask(logic, 4) == shown
    assert [prompt.frame for prompt in logic.marks.lesion.prompts] == [1, 3]
    assert user.choices("Lesion") == ["Lesion 1", "Vessel"]
    assert "1 not tracked" in user.read("Status")
    assert "out of date" not in user.read("Status")
    logic.track(range(1))
    assert dice(scenes.shownMask(logic, 0), video.truth(0)) > 0.8


def test_frames_that_arrive_while_the_worker_is_busy_are_passed_over_but_recorded(
    user, scanner, video, tmp_path, monkeypatch
):
    follow(user, scanner, video, tmp_path)
    worker = psutil.Process(user.logic.runner.worker.processId)
    worker.suspend()
    try:
        for frame in range(2, 8):
            scanner.send(video.read(frame))
            user.settle()
    finally:
        worker.resume()
    catchUp(user)
    monkeypatch.setattr(sequences, "MAX_ITEMS", 5)  # as for a long recording
    clip = user.logic.openRecording(user.logic.stopLive())
    assert (type(clip), len(clip)) == (LinkedClip, 8)
    assert [status.frame for status in user.logic.result.statuses() if status.examined] == [0, 1, 2, 7]
    assert user.logic.result.outline(3).mask


def test_the_outline_goes_when_frames_stop_and_comes_back_with_them(user, scanner, video, clock):
    live = follow(user, scanner, video)
    user.set("Hide after", 2)
    clock.now += 1.9
    assert live.session.outlines()
    assert isTinted(user, centre(video.truth(1)))
    clock.now += 0.2
    waitUntil(lambda: not onShow(scanner.volume))
    assert not isTinted(user, centre(video.truth(1)))
    assert "No frames are arriving" in user.read("Status")
    assert live.session.status().frames == 2

    scanner.send(video.read(2))
    catchUp(user)
    assert isTinted(user, centre(video.truth(2)))


def test_a_colour_stream_from_a_moving_probe_is_marked_and_outlined_in_its_place(user, transmit, video):
    scanner = Scanner(transmit, to_rgb(video.read(0)))
    scanner.volume.SetAndObserveTransformNodeID(scenes.addTransform(scenes.rigid(20, (5, 0, 9))).GetID())
    live = user.logic.startLive(scanner.volume)
    scanner.send(to_rgb(video.read(1)), scenes.rigid(15, (3, 4, 5), (1, 0, 0)) @ scenes.DICOM)
    user.drag(video.prompt.box[:2], video.prompt.box[2:])
    assert np.allclose(live.onShow.box, video.prompt.box, atol=1.5)
    scanner.send(to_rgb(video.read(2)), scenes.rigid(30, (9, 4, 8), (1, 0, 0)) @ scenes.DICOM)
    catchUp(user)
    assert isTinted(user, centre(video.truth(2)))


def test_a_playing_sequence_is_followed_and_its_clips_work_is_left_alone(user, drawn, video):
    clip, segments = drawn.clip, drawn.tracking.segments.node
    live = drawn.startLive(clip.volume)
    assert not segments.GetDisplayVisibility()
    live.mark(video.prompt.box)
    clip.browser.SetPlaybackRateFps(30)
    clip.browser.SetPlaybackLooped(False)
    clip.browser.SetPlaybackItemSkippingEnabled(False)
    clip.browser.SetPlaybackActive(True)
    for frame in range(1, 10):
        # In the application, a timer of the Sequences module makes this call.
        waitUntil(lambda n=frame: slicer.modules.sequences.logic().UpdateAllProxyNodes() or clip.frame == n)
        catchUp(user)
    assert live.session.status().frames >= 10  # starting to play sends the first frame again
    assert dice(onShow(clip.volume), video.truth(9)) > 0.8

    drawn.open(clip.node)
    assert not live.isActive
    assert segments.GetDisplayVisibility()
    assert scenes.shownMask(drawn, 5) == video.truth(5)


def test_pixels_that_a_script_overwrites_are_a_new_frame_and_a_new_name_is_not(user, scanner, video):
    live = follow(user, scanner, video)
    scanner.volume.SetName("Renamed")
    catchUp(user)
    assert live.session.status().frames == 2
    slicer.util.arrayFromVolume(scanner.volume)[0] = video.read(5)
    slicer.util.arrayFromVolumeModified(scanner.volume)
    catchUp(user)
    assert live.session.status().frames == 3
    assert dice(live.session.outlines()[1].mask, video.truth(5)) > 0.8


def killWorker(user, scanner, video):
    psutil.Process(user.logic.runner.worker.processId).kill()


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda _, scanner, video: scanner.send(video.read(2)[:200]), "from 320×240 to 320×200."),
        (lambda _, scanner, __: slicer.mrmlScene.RemoveNode(scanner.volume), "Image_Reference was deleted."),
        (lambda _, scanner, __: scanner.volume.SetAndObserveImageData(None), "no longer has an image."),
        (lambda *_: slicer.mrmlScene.Clear(), "The scene was closed."),
        (killWorker, "The worker stopped unexpectedly."),
    ],
)
def test_a_mishap_ends_it_with_a_message_and_the_recording_opens(
    user, scanner, transmit, video, tmp_path, answers, mishap, message
):
    live = follow(user, scanner, video, tmp_path)
    user.press("Include")
    mishap(user, scanner, video)
    waitUntil(lambda: not live.isActive)
    assert user.read("Message").endswith(f"{message} Live tracking stopped. The recording is in {tmp_path}.")
    assert user.read("Start live") == "Start live"
    for className in ("vtkMRMLSegmentationNode", "vtkMRMLMarkupsNode"):
        assert not slicer.util.getNodesByClass(className)

    answers.append(tmp_path)
    user.press("Open recording")
    assert dice(scenes.shownMask(user.logic, 1), video.truth(1)) > 0.8
    assert follow(user, Scanner(transmit, video.read(0)), video).session.outlines()


def test_what_cannot_be_done_says_why(user, transmit, video, tmp_path):
    logic = user.logic
    assert "no 2D volume" in user.whyDisabled("Start live")
    with pytest.raises(EmasamError, match="one 2D image"):
        logic.startLive(scenes.volumeOf(np.zeros((20, 20, 20), np.uint8)))
    live = logic.startLive(Scanner(transmit, video.read(0)).volume, tmp_path)
    with pytest.raises(EmasamError, match="Stop live tracking first"):
        logic.setSettings(gamma=3)
    user.press("Exclude")
    user.click((100, 100))
    assert user.read("Message").startswith("Mark where the lesion is first")
    assert live.isActive
    assert len(logic.openRecording(logic.stopLive())) == 1


@pytest.mark.parametrize(
    ("tints", "model"), [(1, "ultrasound"), (np.linspace((1, 0.3, 0.6), (1, 0.7, 0.3), 320), "small")]
)
def test_the_default_weights_suit_the_kind_of_picture(user, transmit, video, tints, model):
    user.logic.setSettings(model=None)
    scanner = Scanner(transmit, picture := (to_rgb(video.read(0)) * tints).astype(np.uint8))
    live = user.logic.startLive(scanner.volume)
    live.mark(video.prompt.box)
    scanner.send(picture)
    catchUp(user)
    assert live.engine.model == model
