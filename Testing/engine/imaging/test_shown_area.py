"""No name is shown, whatever its banner looks like, and no lesion is blacked out."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from emasam.core.job import Job
from emasam.core.prompts import Lesion, Prompt
from emasam.core.video import ArrayVideo
from emasam.imaging.scan_area import find_scan_area
from emasam.imaging.shown_area import blacked_out, shown_area
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from support.clips import rectangle
from support.data import DATA, needs_data
from support.screens import HEIGHT, LOOKS, SIDES, WIDTH, screen

RECORDINGS = ({}, {"quality": 40}, {"moving": False, "quality": 60}, {"moving": False, "noise": 2})


def shown(frames, prompt=None, masks=()):
    video = ArrayVideo(frames)
    job = Job(video.info, {1: Lesion((prompt,))} if prompt else {}, scan_area=find_scan_area(video))
    return shown_area(video, job, masks).to_array(*frames.shape[1:3])


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("side", SIDES)
def test_the_picture_is_shown_and_the_name_is_not(look, side):
    for number, recording in enumerate(RECORDINGS):
        seed = 2000 + 16 * LOOKS.index(look) + 4 * SIDES.index(side) + number
        made = screen(look, side, seed, frames=2, **recording)
        area = shown(made.frames)
        assert not area[made.name].any(), recording
        assert area[made.picture].mean() > 0.97, recording


@pytest.mark.parametrize(("size", "ink"), [(11, 255), (16, (255, 220, 40)), (16, 0), (30, 230)])
@pytest.mark.parametrize("written_on", [[0, 1, 2], [2]])
def test_a_name_that_is_written_over_the_tissue_is_not_shown(size, ink, written_on):
    made, letters = screen("flat", "top", frames=3), Image.new("L", (WIDTH, HEIGHT))
    ImageDraw.Draw(letters).text((150, 300), "Familyname, Ava 770214", 255, ImageFont.load_default(size))
    cover = np.asarray(letters)[..., None] / 255
    made.frames[written_on] = made.frames[written_on] * (1 - cover) + np.array(ink) * cover
    area = shown(made.frames, Prompt(0, box=(140, 280, 260, 360)))
    assert not area[cover[..., 0] > 0].any()
    assert area[made.picture].mean() > 0.85


@pytest.mark.parametrize(
    ("text", "size", "ink"),
    [
        ("Familyname, Ava", 14, 255),
        ("Ng", 16, 255),
        ("Wu", 12, 255),
        ("Familyname", 9, 255),
        ("Familyname", 16, 160),
    ],
    ids=["plain", "short", "short and small", "tiny", "faint"],
)
def test_a_name_that_is_on_one_frame_only_is_not_shown(text, size, ink):
    made, letters = screen("flat", "top", frames=2), Image.new("L", (WIDTH, HEIGHT))
    area = shown_area(ArrayVideo(made.frames))
    ImageDraw.Draw(letters).text((200, 300), text, 255, ImageFont.load_default(size))
    cover = np.asarray(letters)[..., None] / 255
    picture = blacked_out((made.frames[0] * (1 - cover) + ink * cover).astype(np.uint8), area)
    assert not picture[cover[..., 0] > 0].any()
    assert picture[made.picture].any(axis=1).mean() > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (300, 7)])
@pytest.mark.filterwarnings("error")
def test_tiny_frames_cause_no_warning(shape):
    frames = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
    assert shown(frames).any()


def test_faint_smooth_echoes_that_stir_are_shown():
    made = screen("flat", "top", frames=4)
    deep = made.picture & (np.arange(HEIGHT) > 330)[:, None]
    made.frames[:, deep] = np.array([30, 33, 30, 33])[:, None, None]
    area = shown_area(ArrayVideo(made.frames)).to_array(HEIGHT, WIDTH)
    assert area[deep].mean() > 0.95
    assert not area[made.name].any()


def test_a_noisy_frame_grabber_does_not_make_a_banner_pass_for_faint_echoes():
    made = screen("faint", "top", seed=7, noise=5)
    assert not shown(made.frames)[made.name].any()


def test_a_large_screens_name_is_not_shown():
    made = screen("shaded down", "top", frames=2)
    frames = made.frames.repeat(3, axis=1).repeat(3, axis=2)
    area = shown(frames)[::3, ::3]
    assert not area[made.name].any()
    assert area[made.picture].mean() > 0.97


def test_a_banner_that_comes_and_goes_is_not_taken_for_moving_tissue():
    made = screen("coloured", "top", frames=8)
    made.frames[:4, :40] = 0
    assert not shown(made.frames)[made.name].any()


@pytest.mark.parametrize("look", ["shaded down", "faint", "inverted"])
def test_the_name_is_hidden_while_the_probe_is_in_the_air(look):
    made = screen(look, "top", frames=2)
    made.frames[:, made.picture] = made.frames[0, -1, 0]
    assert not shown(made.frames)[made.name].any()


def test_a_lesion_marked_outside_the_scan_area_is_shown_and_the_name_still_is_not():
    made = screen("shaded down", "top", seed=1, frames=2)
    made.frames[:, 420:460, 10:50] = 140
    lesion = rectangle(10, 420, 50, 460)
    assert not shown(made.frames)[lesion.to_array(HEIGHT, WIDTH)].any()
    area = shown(made.frames, Prompt(0, box=lesion.box))
    assert area[lesion.to_array(HEIGHT, WIDTH) | made.picture].mean() > 0.98
    assert area[420:460, 10:50].all()
    assert not area[made.name].any()


def test_an_outline_that_strays_onto_the_banner_uncovers_no_name():
    made = screen("faint", "top", frames=2)
    area = shown_area(ArrayVideo(made.frames), masks=[rectangle(0, 0, 400, 200)])
    assert not area.to_array(HEIGHT, WIDTH)[made.name].any()


@needs_data
@pytest.mark.parametrize("kind", ["ultrasound", "polyps", "gradual", "changes"])
def test_real_lesions_are_shown_even_unmarked(kind):
    for clip in sorted((DATA / kind).iterdir()):
        with open_video(clip / "frames.mp4" if (clip / "frames.mp4").exists() else clip) as video:
            area = shown_area(video)
            masks = filter(None, open_reference(clip, video.info).values())
            assert np.mean([area.within(mask.box)[mask.pixels].mean() for mask in masks]) > 0.99, clip.name


@needs_data
def test_real_doppler_is_shown_and_real_text_on_tissue_is_not():
    with open_video(DATA / "formats" / "US1_J2KR.dcm") as video:
        assert shown_area(video).within((90, 150, 550, 290)).all()
    with open_video(DATA / "formats" / "gdcm-US-ALOKA-16.dcm") as video:
        assert not shown_area(video).within((250, 36, 330, 62)).any()
