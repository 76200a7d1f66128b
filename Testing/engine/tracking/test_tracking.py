"""The frame loop with real weights, through the Python API."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy.ndimage import maximum_filter

import emasam
from emasam import ArrayVideo, EmasamError, Lesion, Listener, Mask, Prompt, Settings, State
from emasam.core.job import Visit
from emasam.core.masks import dice
from emasam.running.api import make_job
from emasam.simulation import SimulatedClip
from emasam.tracking import tracker as tracker_module
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.tracker import Tracker

SETTINGS = Settings(model="tiny", size=256, quality="best", precision="int8")
CLIP = SimulatedClip(frames=10, width=400, height=300, ablation=False)
OTHER = Prompt(6, box=(40, 200, 110, 260))


@pytest.fixture
def track(model):
    def run(marks, video=CLIP, label=1, options=None, **settings):
        with emasam.track(
            video, marks, replace(SETTINGS, **settings), model=model, **options or {}
        ) as result:
            return list(result.outlines(label))

    return run


def centre(mask):
    x0, y0, x1, y1 = mask.box
    return (x0 + x1) / 2, (y0 + y1) / 2


def box_on(frame):
    return Prompt(frame, box=CLIP.truth(frame).box)


@pytest.mark.parametrize("method", ["guarded", "paper", "fixed-momentum", "sam2"])
def test_a_box_in_mid_clip_is_followed_both_ways(track, method):
    outlines = track(box_on(4), method=method)
    assert [outline.frame for outline in outlines] == list(range(10))
    assert [outline.frame for outline in outlines if outline.prompted] == [4]
    assert min(dice(outline.mask, CLIP.truth(outline.frame)) for outline in outlines) > 0.8


def test_a_click_is_followed(track):
    outlines = track(Prompt(0, include=[centre(CLIP.truth(0))]))
    assert min(dice(outline.mask, CLIP.truth(outline.frame)) for outline in outlines) > 0.8


def test_a_drawn_mask_is_kept_to_the_pixel_and_later_frames_follow_it(track):
    drawn = Mask.from_array(np.ones((60, 70)), 40, 200)
    before, after = track(box_on(0)), track([box_on(0), Prompt(6, mask=drawn)])
    assert after[:6] == before[:6]
    assert after[6].mask == drawn
    assert dice(after[7].mask, drawn) > 0.5


def test_a_lone_click_beside_the_lesion_still_means_that_lesion(track):
    outlines = track([box_on(0), Prompt(5, exclude=[(30, 250)])])
    assert dice(outlines[5].mask, CLIP.truth(5)) > 0.8


def test_a_click_refines_the_mask_that_it_comes_with(track):
    truth = CLIP.truth(0)
    x0, y0, x1, y1 = truth.box
    half = Mask.from_array(truth.within((x0, y0, (x0 + x1) // 2, y1)), x0, y0)
    (outline,) = track(
        Prompt(0, mask=half, include=[(x1 - 8, centre(truth)[1])]), options={"frames": range(1)}
    )
    assert dice(outline.mask, truth) > dice(half, truth) + 0.1


@pytest.mark.parametrize("method", ["guarded", "paper"])
def test_lesions_never_change_each_other(track, method):
    both = [Lesion([box_on(2)]), Lesion([OTHER])]
    assert track(both, method=method) == track(box_on(2), method=method)
    assert track(both, label=2, method=method) == track({2: Lesion([OTHER])}, label=2, method=method)


def test_lesions_share_one_encoder_pass(track, model, monkeypatch):
    encoded = []
    monkeypatch.setattr(
        model, "encode", lambda pictures, encode=model.encode: encoded.extend(pictures) or encode(pictures)
    )
    track([Lesion([box_on(6)]), Lesion([OTHER])], method="paper")
    assert len(encoded) == len(CLIP)


@pytest.mark.parametrize("method", ["guarded", "paper"])
@pytest.mark.parametrize("change", [{"alpha0": 0.2}, {"gamma": 30}, {"threshold": 1}])
def test_each_setting_changes_a_real_run(track, method, change):
    video = SimulatedClip(frames=14, width=400, height=300)
    run = partial(track, video.prompt, video, method=method, options={"soft": True})
    assert [(o.soft, o.confidence) for o in run(**change)] != [(o.soft, o.confidence) for o in run()]


def test_below_the_threshold_there_is_no_outline(track):
    assert {(o.state, o.mask) for o in track(box_on(0), method="paper", threshold=1)[1:]} == {
        (State.HIDDEN, Mask())
    }


def test_grey_and_rgb_frames_give_the_same_masks(track):
    rgb = ArrayVideo([np.dstack([CLIP.read(frame)] * 3) for frame in range(len(CLIP))])
    assert [o.mask for o in track(box_on(0), rgb)] == [o.mask for o in track(box_on(0))]


@pytest.mark.parametrize("method", ["guarded", "paper"])
def test_a_stopped_run_resumes_to_the_same_outlines(track, tmp_path, monkeypatch, method):
    class Stop(Listener):
        def progress(self, done, total):
            self.total = total
            if done == 6:
                raise KeyboardInterrupt

    monkeypatch.setattr(tracker_module, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        track(box_on(1), method=method, options={"out": tmp_path, "listener": Stop()})
    resumed = track(box_on(1), method=method, options={"out": tmp_path, "listener": (listener := Stop())})
    assert listener.total == 5  # the prompt, and the four frames that were left
    assert resumed == track(box_on(1), method=method)


@pytest.mark.parametrize("method", ["guarded", "paper"])
def test_what_is_remembered_stops_growing(model, monkeypatch, method):
    monkeypatch.setattr(tracker_module, "CHECKPOINT_SECONDS", 0)
    still = ArrayVideo([CLIP.read(0)] * 30)
    tracker = Tracker(
        model, make_job(still, box_on(0), replace(SETTINGS, method=method)), cache=FeatureCache(1 << 24)
    )
    answers = [tracker.visit(Visit(frame, (1,)), still.read(frame)) for frame in range(30)]
    assert len(answers[29].checkpoints[0].memory) <= 1.02 * len(answers[18].checkpoints[0].memory)


def test_the_feature_cache_stays_within_its_limit_and_goes_by_content(model):
    pictures = [torch.full((256, 256, 3), level, dtype=torch.uint8) for level in range(3)]
    cache = FeatureCache(2 * sum(level.nbytes for level in model.encode(pictures[:1])[0]))
    first, _, last = (cache.encode(model, [picture])[0] for picture in pictures)
    assert cache.encode(model, [pictures[2].clone()])[0] is last
    assert cache.encode(model, pictures[:1])[0] is not first


@pytest.mark.parametrize("frame", [0, 5])
def test_the_heat_map_peaks_on_the_lesion(model, frame):
    tracker = Tracker(model, make_job(CLIP, box_on(0), SETTINGS))
    tracker.visit(Visit(0, (1,)), CLIP.read(0))
    heat = tracker.heat_map(frame, 1, CLIP.read(frame))
    lesion = CLIP.truth(frame).to_array(*heat.shape)
    # The map is coarse, and hottest along the outline.
    assert maximum_filter(lesion, 400 // model.side).flat[heat.argmax()]
    assert heat[lesion].mean() > 2 * heat[~lesion].mean()


def test_a_frame_of_another_size_is_refused(track):
    mixed = ArrayVideo([CLIP.read(0)] * 40)
    mixed._frames[1] = CLIP.read(1)[:200]
    with pytest.raises(EmasamError, match=r"rame 1 is 400×200, but the \w+ is 400×300"):
        track(box_on(0), mixed)
