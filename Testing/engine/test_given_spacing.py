"""A pixel size that a person types holds only while the depth stays the same."""

import nibabel
import numpy as np
import pytest

from emasam import EmasamError, Prompt, Result, Settings, batch, open_video, track
from emasam.cli import app
from emasam.datasets.clips import open_clip
from support.clip_files import save_images
from support.clips import rectangle
from support.data import DATA, needs_data
from support.notices import Notices
from support.screens import zoomed_screen

FRAMES = np.array([zoomed_screen((0.7, 0.7) if n >= 4 else (1, 1), shift=n) for n in range(8)])
MASK = rectangle(100, 80, 140, 110)


def widths(info):
    return [(info.spacing(frame) or [None])[0] for frame in range(info.frames)]


def paint(video, frame, **options):
    """Needs no model."""
    with track(video, Prompt(frame, mask=MASK), frames=(frame, frame + 1), **options) as result:
        return widths(result.job.video)


@pytest.fixture
def clip(tmp_path):
    return save_images(tmp_path / "clip" / "frames", FRAMES)


@pytest.mark.parametrize(("frame", "sizes"), [(1, [0.1] * 4 + [None] * 4), (6, [None] * 4 + [0.1] * 4)])
def test_it_holds_around_the_first_prompt(clip, frame, sizes):
    notices = Notices()
    assert paint(open_video(clip, 0.1), frame, listener=notices) == sizes
    assert f"--spacing {sizes.index(None)}:MM" in notices.heard[0]


def test_another_depth_is_added_but_none_is_replaced_unasked(clip, tmp_path):
    def command(*options):
        app(["track", str(clip), "--frames", "1", "--out", str(tmp_path), *options], standalone_mode=False)
        return widths(Result.load(tmp_path).job.video)

    paint(open_video(clip, 0.1), 1, out=tmp_path)
    assert command("--spacing", "5:0.2") == command("--spacing", "0.1") == [0.1] * 4 + [0.2] * 4
    with pytest.raises(EmasamError, match="another pixel size"):
        command("--spacing", "5:0.3")
    assert command("--spacing", "5:0.1", "--overwrite") == [0.1] * 8
    with pytest.raises(EmasamError, match="the clip has frames 0 to 7"):
        command("--spacing", "8:0.1")


def test_a_manifest_and_a_labelled_clip_follow_the_same_rule(clip, tmp_path):
    save_images(clip.parent / "masks", [MASK.to_array(240, 320) * np.uint8(n == 6) for n in range(8)])
    with open_clip(clip.parent, spacing_mm=0.1) as labelled:
        assert widths(labelled.video.info) == [None] * 4 + [0.1] * 4
    (tmp_path / "list.csv").write_text(
        "video,frame,x0,y0,x1,y1,start,stop,spacing_mm\nclip/frames,6,100,80,140,110,6,7,0.1"
    )
    batch(tmp_path / "list.csv", Settings(model="tiny", size=256), out=tmp_path / "out")
    assert widths(Result.load(tmp_path / "out" / "clip").job.video) == [None] * 4 + [0.1] * 4


def test_a_correction_keeps_the_size_that_was_given_in_place_of_the_files(model, tmp_path):
    nibabel.save(nibabel.Nifti1Image(FRAMES.T, np.diag([0.3, 0.3, 1, 1])), tmp_path / "clip.nii")
    options = {"settings": Settings(model="tiny", size=256), "model": model, "out": tmp_path}
    with open_video(tmp_path / "clip.nii", 0.1) as video:
        track(video, Prompt(0, mask=MASK), frames=(0, 2), **options).close()
    with track(tmp_path / "clip.nii", Prompt.not_visible(1), frames=(0, 2), **options) as result:
        assert widths(result.job.video) == [0.1] * 8


@needs_data
def test_where_the_file_states_each_depth_the_others_keep_its_size():
    with open_video(DATA / "odd" / "depth-changes", 0.11) as video:
        prompt = Prompt(0, mask=rectangle(8, 8, 24, 24))
        assert widths(track(video, prompt, frames=(0, 1)).job.video) == pytest.approx([0.11, 0.11, 0.2, 0.2])
