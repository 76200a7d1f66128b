"""A damaged file gets one line that names it. A fault in our own code is never blamed on the file."""

import av
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
from PIL import Image
from pydicom import uid

from emasam.core.errors import EmasamError
from emasam.io.readers import dicom_pixels, file_video
from emasam.io.readers.opening import open_video
from support.clip_files import cine, noise, read_all, save_dicom, save_movie

FRAMES = noise(3, width=24, height=16)
NAMES = [
    "a.mp4",
    "a.mkv",
    "a.avi",
    "a.dcm",
    "rle.dcm",
    "a.tif",
    "a.png",
    "a.nrrd",
    "a.mha",
    "a.nii",
    "a.nii.gz",
]


def save(path):
    if path.suffix in (".mp4", ".mkv", ".avi"):
        save_movie(path, FRAMES)
    elif path.suffix == ".dcm":
        dataset = cine(FRAMES, FrameTime=40, PixelSpacing=[0.1, 0.1])
        if path.stem == "rle":
            dataset.compress(uid.RLELossless)
        save_dicom(path, dataset)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, FRAMES, photometric="minisblack")
    elif path.suffix == ".png":
        Image.fromarray(FRAMES[0]).save(path)
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(FRAMES), path, useCompression=True)
    return path


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("name", NAMES)
def test_a_file_with_flipped_bits_is_read_or_refused_in_one_line(tmp_path, name):
    path, rng = save(tmp_path / name), np.random.default_rng(0)
    whole, messages = path.read_bytes(), []
    for _ in range(60):
        data = bytearray(whole)
        for place in rng.integers(0, min(len(data), 800), 2):
            data[place] ^= 1 << rng.integers(8)
        path.write_bytes(data)
        try:
            read_all(open_video(path))
        except EmasamError as error:
            messages.append(str(error))
    assert messages
    assert all(message.startswith(str(tmp_path)) and "\n" not in message for message in messages)


@pytest.mark.parametrize("error", [TypeError, AttributeError, MemoryError])
@pytest.mark.parametrize(
    ("name", "library", "function"),
    [
        ("a.mp4", av, "open"),
        ("a.dcm", dicom_pixels, "dcmread"),
        ("a.png", Image, "open"),
        ("a.nrrd", nrrd, "read_header"),
        ("a.nii", nibabel, "load"),
    ],
)
def test_a_wrong_call_of_a_library_is_not_the_files_fault(
    tmp_path, monkeypatch, name, library, function, error
):
    def fail(*_, **__):
        raise error

    path = save(tmp_path / name)
    monkeypatch.setattr(library, function, fail)
    with pytest.raises(error):
        open_video(path)


@pytest.mark.parametrize("name", NAMES)
def test_an_error_of_our_own_is_not_the_files_fault(tmp_path, monkeypatch, name):
    monkeypatch.setattr(file_video, "check_limits", lambda *_: int("ours"))
    with pytest.raises(ValueError, match="ours"):
        open_video(save(tmp_path / name))
