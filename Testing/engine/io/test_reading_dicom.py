import io

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.pixels import apply_color_lut

from emasam.core.errors import EmasamError
from emasam.core.pixels import to_frame
from emasam.io.readers.opening import open_video
from support.clip_files import (
    HEIGHT,
    WIDTH,
    cine,
    noise,
    number_on,
    numbered,
    read_all,
    save_dicom,
    save_movie,
    with_codestreams,
)


def encoded(frames, kind):
    buffers = [io.BytesIO() for _ in frames]
    for frame, buffer in zip(frames, buffers, strict=True):
        Image.fromarray(frame).save(buffer, kind)
    return [buffer.getvalue() for buffer in buffers]


def region(cm=0.02, **changes):
    item = Dataset()
    item.RegionSpatialFormat = item.RegionDataType = 1
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaX = item.PhysicalDeltaY = cm
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = WIDTH, HEIGHT
    item.update(changes)
    return item


@pytest.fixture
def opened(tmp_path):
    return lambda dataset: open_video(save_dicom(tmp_path / "IM0001", dataset))


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless],
)
def test_lossless_encodings_give_the_frames_exactly(opened, syntax, channels):
    frames = noise(3, channels) // 64 * 64
    dataset = cine(frames)
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    assert np.array_equal(read_all(opened(dataset)), frames)


@pytest.mark.parametrize("has_bot", [True, False])
@pytest.mark.parametrize(
    ("syntax", "kind"), [(uid.JPEGBaseline8Bit, "JPEG"), (uid.JPEG2000Lossless, "JPEG2000")]
)
def test_frames_may_be_split_into_fragments(opened, syntax, kind, has_bot):
    streams = encoded(noise(4), kind)
    dataset = with_codestreams(cine(noise(4)), syntax, streams, fragments_per_frame=3, has_bot=has_bot)
    assert np.array_equal(read_all(opened(dataset)), [Image.open(io.BytesIO(stream)) for stream in streams])


@pytest.mark.parametrize(
    "name",
    [
        "ExplVR_BigEnd.dcm", "MR_small_RLE.dcm", "MR_small_bigendian.dcm",
        "MR_small_jp2klossless.dcm", "SC_jpeg_no_color_transform.dcm", "SC_jpeg_no_color_transform_2.dcm",
        "SC_rgb_dcmtk_+eb+cr.dcm", "SC_rgb_dcmtk_+eb+cy+np.dcm", "SC_rgb_dcmtk_+eb+cy+s4.dcm",
        "SC_rgb_jpeg.dcm", "SC_rgb_jpeg_app14_dcmd.dcm", "SC_rgb_jpeg_lossy_gdcm.dcm",
        "SC_ybr_full_422_uncompressed.dcm", "examples_palette.dcm", "examples_rgb_color.dcm", "image_dfl.dcm",
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pydicoms_own_samples_read_as_pydicom_reads_them(name):
    path = get_testdata_file(name, download=False)
    dataset = pydicom.dcmread(path)
    expected = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        expected = apply_color_lut(expected, dataset)
    # Two libraries round the conversion from YBR differently.
    assert np.abs(read_all(open_video(path))[0].astype(int) - to_frame(expected)).max() <= 3


def test_lossless_jpeg_gives_the_same_picture_as_rle():
    jpeg, rle = (get_testdata_file(f"SC_rgb_{kind}.dcm", download=False) for kind in ("jpeg_gdcm", "rle"))
    assert np.array_equal(read_all(open_video(jpeg)), read_all(open_video(rle)))


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_monochrome1_is_turned_so_that_echoes_are_bright(opened, scale):
    assert np.array_equal(read_all(opened(cine((255 - noise()) * scale, "MONOCHROME1"))), noise())


def test_mpeg4_in_dicom_is_read_with_the_headers_time_and_spacing(tmp_path, opened):
    movie = save_movie(tmp_path / "clip.mp4", numbered(30)).read_bytes()
    dataset = cine(noise(30, (3,)), FrameTime=20, SequenceOfUltrasoundRegions=[region()])
    video = opened(with_codestreams(dataset, uid.MPEG4HP41, [movie], fragments_per_frame=3))
    assert (video.info.fps, video.info.spacing_mm) == (50, (0.2, 0.2))
    assert [number_on(frame) for frame in read_all(video)] == list(range(30))


def test_a_file_without_a_preamble_is_read(tmp_path):
    dataset = cine(noise())
    del dataset.file_meta
    dataset.save_as(tmp_path / "old", implicit_vr=True)
    assert np.array_equal(read_all(open_video(tmp_path / "old")), noise())


@pytest.mark.parametrize(
    ("elements", "seconds"),
    [
        ({"FrameTime": 40}, [0, 0.04, 0.08]),
        ({"FrameTimeVector": [0, 30, 70]}, [0, 0.03, 0.1]),
        ({"FrameTimeVector": [30, 70]}, [0, 0.03, 0.1]),
        ({"FrameTimeVector": [0, 0, 0], "CineRate": 10}, [0, 0.1, 0.2]),
        ({"FrameTime": 0}, [None] * 3),
    ],
)
def test_times_come_from_the_header(opened, elements, seconds):
    video = opened(cine(noise(3), **elements))
    assert [video.seconds(index) for index in range(3)] == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("regions", "spacing", "reason"),
    [
        ([region(PhysicalDeltaY=-0.03)], (0.2, 0.3), ""),
        ([region(), region(), region(0.5, RegionSpatialFormat=3)], (0.2, 0.2), ""),
        ([region(RegionDataType=2)], (0.2, 0.2), ""),
        ([region(0.1)], (1, 1), ""),
        ([region(), region(0.01)], None, "disagree"),
        ([region(RegionLocationMaxX1=2 * WIDTH)], None, "far outside"),
        ([region(PhysicalUnitsXDirection=0)], None, ""),
    ],
)
def test_spacing_comes_from_tissue_regions_that_agree(opened, caplog, regions, spacing, reason):
    assert opened(cine(noise(), SequenceOfUltrasoundRegions=regions)).info.spacing_mm == pytest.approx(
        spacing
    )
    assert reason in caplog.text if reason else not caplog.text


def test_pixel_spacing_gives_the_rows_first(opened):
    assert opened(cine(noise(), PixelSpacing=[0.3, 0.2])).info.spacing_mm == (0.2, 0.3)


def test_spacing_by_hand_wins_without_a_message(tmp_path, caplog):
    path = save_dicom(tmp_path / "a.dcm", cine(noise(), SequenceOfUltrasoundRegions=[region(), region(0.01)]))
    assert open_video(path, (0.5, 0.25)).info.spacing_mm == (0.5, 0.25)
    assert not caplog.text


def test_a_folder_of_single_frames_is_ordered_by_instance_number(tmp_path):
    for name, index in zip("cab", range(3), strict=True):
        time = f"1259{59.9 + index / 20:05.2f}" if index < 2 else "130000.00"
        save_dicom(
            tmp_path / name, cine(noise()[index : index + 1], InstanceNumber=index + 1, ContentTime=time)
        )
    (tmp_path / "Thumbs.db").write_bytes(b"\xd0\xcf")
    video = open_video(tmp_path)
    assert video.info.fps == pytest.approx(20)
    assert np.array_equal(read_all(video), noise()[:3])


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (cine(noise(2)), "several clips"),
        (cine(noise(1), SeriesInstanceUID="1.9"), "2 DICOM series"),
        (cine(noise(1, width=32)), "mixed sizes: 2 is 32×48"),
    ],
)
def test_a_folder_that_is_not_one_clip_is_refused(tmp_path, last, cause):
    for number, dataset in enumerate([cine(noise(1)), cine(noise(1)), last]):
        save_dicom(tmp_path / str(number), dataset)
    with pytest.raises(EmasamError, match=cause):
        open_video(tmp_path)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("length", [140, 400, 3000, -100])
def test_a_file_that_is_cut_short_is_refused_on_opening(tmp_path, compressed, length):
    dataset = cine(noise())
    if compressed:
        dataset.compress(uid.RLELossless)
    path = save_dicom(tmp_path / "a.dcm", dataset)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(EmasamError, match=r"a\.dcm: .*cut short"):
        open_video(path)
