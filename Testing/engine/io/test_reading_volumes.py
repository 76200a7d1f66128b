import bz2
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


PIXELS = noise().tobytes()
AS_TEXT = " ".join(map(str, PIXELS)).encode()


def write_nrrd(folder, lines, data=PIXELS):
    fields = {"type": "uchar", "dimension": "3", "sizes": "64 48 5", "encoding": "raw"}
    fields |= dict(line.split(": ") for line in lines)
    text = "".join(f"{name}: {value}\n" for name, value in fields.items())
    (folder / "a.nrrd").write_bytes(f"NRRD0004\n{text}\n".encode() + data)
    return folder / "a.nrrd"


def write_meta_image(folder, lines, data=PIXELS):
    fields = {"ObjectType": "Image", "NDims": "3", "DimSize": "64 48 5", "ElementType": "MET_UCHAR"}
    fields |= dict(line.split(" = ") for line in lines) | {"ElementDataFile": "a.raw"}
    (folder / "a.mhd").write_text("".join(f"{name} = {value}\n" for name, value in fields.items()))
    (folder / "a.raw").write_bytes(data)
    return folder / "a.mhd"


@pytest.mark.parametrize(
    ("write", "lines", "data"),
    [
        (write_nrrd, ["byte skip: -1"], b"x" * 100 + PIXELS),
        (write_nrrd, ["byteskip: 7"], b"x" * 7 + PIXELS),
        (
            write_nrrd,
            ["line skip: 2", "byte skip: 3", "encoding: gzip"],
            b"a\nb\n" + gzip.compress(b"xyz" + PIXELS),
        ),
        (write_nrrd, ["encoding: bzip2"], bz2.compress(PIXELS)),
        (write_nrrd, ["encoding: ascii"], AS_TEXT),
        (write_nrrd, ["type: ushort", "endian: big"], noise().astype(">u2").tobytes()),
        (write_meta_image, ["HeaderSize = 9"], b"x" * 9 + PIXELS),
        (write_meta_image, ["HeaderSize = -1"], b"x" * 100 + PIXELS),
        (write_meta_image, ["BinaryData = False"], AS_TEXT + b"\n"),
        (
            write_meta_image,
            ["ElementType = MET_USHORT", "ElementByteOrderMSB = True"],
            noise().astype(">u2").tobytes(),
        ),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_fields_that_say_where_the_pixels_are_are_honoured(tmp_path, write, lines, data):
    assert np.array_equal(read_all(open_video(write(tmp_path, lines, data))), noise())


DIRECTIONS = "space directions: (0.2,0,0) (0,0.3,0) (0,0,0.5)"


@pytest.mark.parametrize(
    ("write", "lines", "steps"),
    [
        (write_nrrd, ["space: left-posterior-superior", DIRECTIONS], (0.2, 0.3, 0.5)),
        (write_nrrd, ["space: left-anterior-superior", DIRECTIONS], (0.2, -0.3, 0.5)),
        (write_nrrd, ["space: RAS", DIRECTIONS, 'space units: "cm" "cm" "mm"'], (-2, -3, 0.5)),
        (write_nrrd, ["spacings: 200 300 0.5", 'units: "microns" "um" "mm"'], (0.2, 0.3, 0.5)),
        (
            write_nrrd,
            ["axis mins: 0 0 0", "axis maxs: 12.8 14.1 2.5", "centers: cell node cell"],
            (0.2, 0.3, 0.5),
        ),
        (write_meta_image, ["ElementSize = 0.2 0.3 0.5"], (0.2, 0.3, 0.5)),
        (write_meta_image, ["ElementSpacing = 0.2 0.3 0.5", "DistanceUnits = cm"], (2, 3, 5)),
        (write_meta_image, ["ElementSpacing = 2 3 5", "Orientation = -1 0 0 0 1 0 0 0 -1"], (-2, 3, -5)),
    ],
)
def test_fields_that_place_a_volume_are_honoured(tmp_path, write, lines, steps):
    with open_video(write(tmp_path, lines)) as video:
        assert video.info.pose(4) @ (1, 1, 0, 1) == pytest.approx([*np.multiply(steps, (1, 1, 4)), 1])
        assert video.info.slice_spacing_mm == abs(steps[2])


@pytest.mark.parametrize("suffix", ["nrrd", "mha", "nii.gz"])
def test_an_oblique_volumes_slices_lie_where_itk_puts_them(tmp_path, suffix):
    image = SimpleITK.GetImageFromArray(noise())
    image.SetSpacing((0.2, 0.3, 0.5))
    image.SetOrigin((5, -6, 7))
    image.SetDirection(SimpleITK.Euler3DTransform((0, 0, 0), 0.3, 0.5, 0.7).GetMatrix())
    SimpleITK.WriteImage(image, tmp_path / f"a.{suffix}")
    with open_video(tmp_path / f"a.{suffix}") as video:
        place = video.info.pose(3) @ (20, 10, 0, 1)
    assert place[:3] == pytest.approx(image.TransformIndexToPhysicalPoint((20, 10, 3)), abs=1e-4)


@pytest.mark.parametrize(
    ("lines", "fps"),
    [
        (["spacings: 0.2 0.3 40", 'units: "mm" "mm" "ms"'], 25),
        (["spacings: 0.2 0.3 40", "kinds: domain domain list"], None),
        (["spacings: 0.2 0.3 1"], None),
        (["spacings: 0.2 0.3 33.3"], None),
        (
            [
                "space: LPST",
                "space directions: (0.2,0,0,0) (0,0.3,0,0) (0,0,0,0.1)",
                'space units: "mm" "mm" "mm" "s"',
            ],
            10,
        ),
    ],
)
def test_time_along_the_third_axis_is_no_slice_spacing(tmp_path, lines, fps):
    with open_video(write_nrrd(tmp_path, lines)) as video:
        assert (video.info.spacing_mm, video.info.fps, video.info.is_sweep) == ((0.2, 0.3), fps, False)


@pytest.mark.parametrize(
    "lines",
    [
        ["encoding: hex"],
        ["type: block"],
        ["kinds: HSV-color domain domain"],
        ["data file: slice%03d.raw 0 4 1"],
        ["space: inside-out"],
        [DIRECTIONS, 'space units: "inch" "inch" "inch"'],
        ["encoding: gzip", "byte skip: -1"],
        ["spacings: 1 2"],
    ],
)
def test_a_field_that_cannot_be_honoured_is_named(tmp_path, lines):
    with pytest.raises(EmasamError, match=f"header has {lines[-1].partition(':')[0]} "):
        open_video(write_nrrd(tmp_path, lines))


DATA = np.random.default_rng(0).integers(0, 4, 3_500_000, np.uint8).tobytes()
PACKED = b"header" + gzip.compress(DATA[:1_200_000], 1) + gzip.compress(DATA[1_200_000:], 1)


@given(st.lists(st.tuples(st.integers(0, 34), st.integers(1, 100_000)), max_size=4))
def test_a_packed_stream_gives_the_same_bytes_in_any_order(requests):
    stream = PackedStream(io.BytesIO(PACKED), len(b"header"), len(DATA))
    for step, length in requests:
        assert stream.read(step * 99_999, length) == DATA[step * 99_999 :][:length]
