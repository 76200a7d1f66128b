import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from emasam.core.errors import EmasamError
from emasam.io.readers.opening import open_video
from support.clip_files import noise, read_all, save_images

GREY = noise(3)
STORED_AS = {
    "rgb": np.stack([GREY] * 3, axis=-1),
    "rgba": np.stack([GREY] * 3 + [np.full_like(GREY, 255)], axis=-1),
    "grey with alpha": np.stack([GREY, np.full_like(GREY, 255)], axis=-1),
    "16 bits": GREY * np.uint16(257),
    "16 bits, shifted": GREY * np.uint16(256),
    "12 bits": GREY * np.uint16(16),
    "8 bits in 16": GREY.astype(np.uint16),
}


@pytest.mark.parametrize("kind", STORED_AS)
def test_grey_pictures_give_the_same_frames_however_they_are_stored(tmp_path, kind):
    assert np.array_equal(read_all(open_video(save_images(tmp_path, STORED_AS[kind]))), GREY)


@pytest.mark.parametrize("frames", [GREY, GREY * np.uint16(257), GREY / np.float32(255), STORED_AS["rgb"]])
def test_a_tiff_stack_is_a_clip(tmp_path, frames):
    tifffile.imwrite(tmp_path / "a.TIF", frames, photometric="rgb" if frames.ndim == 4 else "minisblack")
    assert np.array_equal(read_all(open_video(tmp_path / "a.TIF")), GREY)


def test_a_dark_frame_stays_dark_in_a_16_bit_clip(tmp_path):
    frames = np.array([GREY[0] // 8, GREY[1]])
    assert np.array_equal(read_all(open_video(save_images(tmp_path, frames * np.uint16(257)))), frames)


def test_jpeg_frames_equal_pillows_decoding(tmp_path):
    save_images(tmp_path / "frames", noise(2, (3,)), ["0.jpg", "1.jpg"])
    expected = [Image.open(tmp_path / "frames" / name).convert("RGB") for name in ("0.jpg", "1.jpg")]
    assert np.array_equal(read_all(open_video(tmp_path)), expected)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("orientation", "shown"), [(2, np.fliplr), (6, lambda stored: np.rot90(stored, -1))])
def test_an_images_orientation_is_honoured(tmp_path, suffix, orientation, shown):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for number, frame in enumerate(GREY):
        Image.fromarray(frame).save(tmp_path / f"{number}.{suffix}", exif=exif)
    assert np.array_equal(read_all(open_video(tmp_path)), list(map(shown, GREY)))


def test_frames_are_in_natural_order_among_stray_files(tmp_path, caplog):
    folder = save_images(tmp_path / "甲状腺 scan é", GREY, ["frame_2.png", "Frame_10.PNG", "frame_100.bmp"])
    for stray in ("Thumbs.db", "._frame_2.png", ".DS_Store", "notes.txt"):
        (folder / stray).write_bytes(b"\0\5\26\7")
    video = open_video(folder)
    assert video.frame_numbers == [2, 10, 100]
    assert np.array_equal(read_all(video), GREY)
    assert not caplog.text


@pytest.mark.parametrize(
    ("frames", "names", "cause"),
    [
        ([], [], "there are no images"),
        ([GREY[0], GREY[1, :20]], None, "mixed sizes: 00001.png is 64×20"),
        (GREY[:2], ["1.jpg", "1.png"], "2 images are called 1"),
        (GREY[:2], ["1.png", "1_mask.png"], "both frames and masks, such as 1_mask.png"),
        (noise(2, width=8200, height=16), None, "limit of 8192"),
        (noise(2, width=8), None, "too small"),
    ],
)
def test_a_folder_that_is_not_one_clip_is_refused(tmp_path, frames, names, cause):
    with pytest.raises(EmasamError, match=f"{tmp_path.name}: .*{cause}"):
        open_video(save_images(tmp_path, frames, names))


def test_a_frame_that_is_cut_short_is_named(tmp_path):
    frame = save_images(tmp_path, GREY) / "00001.png"
    frame.write_bytes(frame.read_bytes()[:500])
    with pytest.raises(EmasamError, match=r"00001\.png: .*cut short"):
        read_all(open_video(tmp_path))


@pytest.mark.parametrize("suffix", ["mp4", "dcm", "png", "tif", "nrrd", "mha", "nii", "nii.gz", "txt"])
@pytest.mark.parametrize("content", [None, b"", b"Not a picture at all.\n" * 400])
def test_a_missing_empty_or_foreign_file_is_named_in_one_line(tmp_path, suffix, content):
    path = tmp_path / f"clip.{suffix}"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(EmasamError) as raised:
        open_video(path)
    assert str(raised.value).startswith(f"{path}: ")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("spacing", [0, -1, float("nan"), (1, 2, 3)])
def test_an_impossible_spacing_is_refused(tmp_path, spacing):
    with pytest.raises(EmasamError, match="spacing must be"):
        open_video(save_images(tmp_path, GREY), spacing)


def test_info_describes_a_clip_without_the_libraries_of_other_formats(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "emasam", "info", save_images(tmp_path, GREY)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Frames:  3\nSize:    64 x 48" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert not imported & {"av", "pydicom", "nibabel", "scipy", "torch"}


def test_the_modules_that_slicer_needs_at_once_import_nothing_that_it_lacks():
    modules = ["prompts_file", "readers.opening", "references.opening", "tables"]
    code = f"import sys, {', '.join(f'emasam.io.{name}' for name in modules)}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not set(done.stdout.split()) & {
        "av",
        "highdicom",
        "nibabel",
        "nrrd",
        "rich",
        "SimpleITK",
        "skimage",
        "torch",
    }
