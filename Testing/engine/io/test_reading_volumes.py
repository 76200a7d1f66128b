import gzip
import io

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st

from emasam.core.errors import EmasamError
from emasam.io.readers import volumes
from emasam.io.readers.opening import open_video
from emasam.io.readers.packed_stream import PackedStream
from support.clip_files import noise, read_all


def save_with_itk(path, frames, packed=False, spacing=(0.2, 0.3, 1)):
    image = SimpleITK.GetImageFromArray(frames, isVector=frames.ndim == 4)
    image.SetSpacing(spacing)
    SimpleITK.WriteImage(image, path, packed)
    return path


@pytest.mark.parametrize("suffix", ["nrrd", "nhdr", "mha", "mhd", "nii", "nii.gz"])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", ["grey", "rgb", "short", "float"])
def test_a_volumes_slices_are_its_frames(tmp_path, suffix, packed, kind):
    frames = noise(5, (3,) if kind == "rgb" else ())
    stored = {"short": frames * np.int16(16), "float": frames.astype(np.float32)}.get(kind, frames)
    video = open_video(save_with_itk(tmp_path / f"clip.{suffix}", stored, packed))
    assert video.info.spacing_mm == pytest.approx((0.2, 0.3))
    assert np.array_equal(read_all(video), frames)


def test_a_spacing_of_one_means_uncalibrated(tmp_path):
    with open_video(save_with_itk(tmp_path / "a.mha", noise(), spacing=(1, 1, 1))) as video:
        assert video.info.spacing_mm is None


@pytest.mark.parametrize("axis", [0, 3])
@pytest.mark.parametrize("count", [3, 9])
def test_slicers_sequences_are_read_with_their_times(tmp_path, monkeypatch, axis, count):
    """Up to 5.8, Slicer wrote the frames as the axis that runs fastest."""
    monkeypatch.setattr(volumes, "_BLOCK_BYTES", 7000)

    def with_list_axis(spatial, value):
        return [*spatial[:axis], value, *spatial[axis:]]

    header = {
        "space": "right-anterior-superior",
        "space directions": with_list_axis(np.diag([0.2, 0.3, 1]).tolist(), [np.nan] * 3),
        "kinds": with_list_axis(["domain"] * 3, "list"),
        "labels": with_list_axis([""] * 3, "time"),
        f"axis {axis} index values": " ".join(str(7 + n * n) for n in range(count)),
    }
    nrrd.write(str(tmp_path / "a.seq.nrrd"), np.moveaxis(noise(count).T[:, :, None], 3, axis), header)
    video = open_video(tmp_path / "a.seq.nrrd")
    assert (video.info.spacing_mm, video.seconds(2)) == ((0.2, 0.3), 4)
    assert np.array_equal(read_all(video), noise(count))


def test_a_nifti_time_series_gives_its_frame_rate(tmp_path):
    image = nibabel.Nifti1Image(noise().T[:, :, None], np.diag([0.2, 0.3, 1, 1]))
    image.header.set_zooms((0.2, 0.3, 1, 40))
    image.header.set_xyzt_units("mm", "msec")
    nibabel.save(image, tmp_path / "a.nii.gz")
    video = open_video(tmp_path / "a.nii.gz")
    assert video.info.fps == 25
    assert np.array_equal(read_all(video), noise())


def test_a_nifti_file_with_scaled_values_gives_the_picture(tmp_path):
    image = nibabel.Nifti1Image(noise().T / 1.0, np.eye(4))
    image.set_data_dtype(np.int16)
    nibabel.save(image, tmp_path / "a.nii")
    assert np.abs(read_all(open_video(tmp_path / "a.nii")).astype(int) - noise()).max() <= 1


def test_a_series_of_3d_volumes_is_refused(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.zeros((20, 20, 4, 5), np.uint8), np.eye(4)), tmp_path / "a.nii")
    with pytest.raises(EmasamError, match="series of 3D volumes"):
        open_video(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha", "a.nii.gz"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_volume_that_is_cut_short_is_refused_on_opening(tmp_path, name, packed):
    path = save_with_itk(tmp_path / name, noise(), packed)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(EmasamError, match=f"{name}: .*cut short"):
        open_video(path)


DATA = np.random.default_rng(0).integers(0, 4, 3_500_000, np.uint8).tobytes()
PACKED = b"header" + gzip.compress(DATA[:1_200_000], 1) + gzip.compress(DATA[1_200_000:], 1)


@given(st.lists(st.tuples(st.integers(0, 34), st.integers(1, 100_000)), max_size=4))
def test_a_packed_stream_gives_the_same_bytes_in_any_order(requests):
    stream = PackedStream(io.BytesIO(PACKED), len(b"header"), len(DATA))
    for step, length in requests:
        assert stream.read(step * 99_999, length) == DATA[step * 99_999 :][:length]
