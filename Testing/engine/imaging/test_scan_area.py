import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from emasam.core.video import ArrayVideo
from emasam.imaging.scan_area import find_scan_area
from emasam.imaging.shown_area import shown_area
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from support.clip_files import read_all, save_movie
from support.data import DATA, needs_data

HEIGHT, WIDTH = 384, 512
Y, X = np.indices((HEIGHT, WIDTH))
LINEAR = (abs(X - 256) < 150) & (Y >= 50) & (Y < 340)
SHAPES = {
    "linear": LINEAR,
    "sector": (np.hypot(X - 256, Y - 50) < 290) & (abs(X - 256) < 0.75 * (Y - 50)),
    "convex": (abs(np.hypot(X - 256, Y + 40) - 245) < 135) & (abs(X - 256) < 0.5 * (Y + 40)),
    "split": LINEAR & (abs(X - 256) > 8),
}
GAINS = {
    "even": np.ones((HEIGHT, WIDTH)),
    "cyst": np.hypot(X - 256, Y - 200) > 70,
    "cyst in a corner": np.hypot(X - 380, Y - 320) > 70,
    "shadow": (abs(X - 280) > 30) | (Y < 150),
    "black far field": np.clip((260 - Y) / 120, 0, 1) ** 2,
}


def lettering():
    image = Image.new("L", (WIDTH, HEIGHT))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    pen.text((120, 8), "FAMILYNAME, Given  1977-02-14  ID 770214", 230, font)
    pen.text((462, 60), "MI 0.9\nTIS 0.1\n12 MHz", 230, font)
    pen.text((150, 360), "THYROID LEFT TRANSVERSE", 230, font)
    return np.array(image)


TEXT = lettering()


def screens(shape, gain=1, moving=True, background=0, banner=0):
    screen = np.full((HEIGHT, WIDTH), background, np.uint8)
    screen[:34] = banner or background
    screen[120:260, 12:26] = np.linspace(255, 0, 140)[:, None]
    speckle = (
        np.random.default_rng(0).uniform(40, 160, (6, HEIGHT // 2, WIDTH // 2)).repeat(2, 1).repeat(2, 2)
    )
    frames = np.where(shape, speckle * gain, np.maximum(screen, TEXT)).astype(np.uint8)
    return frames if moving else frames[[0] * 6]


def area_of(frames, find=find_scan_area):
    return find(ArrayVideo(frames)).to_array(HEIGHT, WIDTH)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("gain", GAINS)
@pytest.mark.parametrize("moving", [True, False])
def test_the_area_holds_dark_picture_and_no_text(shape, gain, moving):
    area = area_of(screens(SHAPES[shape], GAINS[gain], moving))
    assert area[SHAPES[shape]].mean() > 0.995
    assert not area[TEXT > 0].any()


@pytest.mark.parametrize("shape", ["linear", "sector", "convex"])
@pytest.mark.parametrize(("background", "banner"), [(0, 0), (16, 70), (0, 200)])
def test_sharp_edges_are_followed_closely_on_any_screen(shape, background, banner):
    area = area_of(screens(SHAPES[shape], background=background, banner=banner))
    assert area[SHAPES[shape]].mean() > 0.999
    assert area.sum() < 1.1 * SHAPES[shape].sum()


def test_a_black_first_frame_and_heavy_compression_let_no_text_in(tmp_path):
    frames = np.concatenate([np.zeros((1, HEIGHT, WIDTH), np.uint8), screens(LINEAR, banner=70)])
    area = area_of(read_all(open_video(save_movie(tmp_path / "a.mp4", frames, options={"crf": "32"}))))
    assert area[LINEAR].all()
    assert not area[TEXT > 0].any()


def test_a_picture_that_changes_its_shape_is_held_in_both():
    area = area_of(np.concatenate([screens(LINEAR), screens(SHAPES["sector"])]))
    assert area[LINEAR | SHAPES["sector"]].all()


@pytest.mark.parametrize("frames", [screens(True), screens(True, GAINS["cyst"]), screens(True, 0)])
def test_frames_that_are_all_picture_have_no_scan_area(frames):
    assert find_scan_area(ArrayVideo(frames)) is None


def test_reports_hide_the_text_even_where_too_little_picture_shows():
    frames = screens(LINEAR, np.hypot(X - 256, Y - 200) < 20)
    assert find_scan_area(ArrayVideo(frames)) is None
    shown = area_of(frames, shown_area)
    assert shown[LINEAR & (frames[0] > 0)].all()
    assert not shown[TEXT > 0].any()


@needs_data
@pytest.mark.parametrize("kind", ["ultrasound", "polyps", "occluded", "gradual"])
def test_every_labelled_lesion_lies_in_its_clips_area(kind):
    for clip in sorted((DATA / kind).iterdir()):
        video = open_video(clip)
        area = find_scan_area(video)
        assert (area is None) == clip.name.startswith("vtus"), clip.name
        for mask in filter(None, open_reference(clip, video.info).values() if area else ()):
            assert area.within(mask.box)[mask.pixels].mean() > 0.998, clip.name
