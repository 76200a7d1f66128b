import io

import numpy as np
import pydicom
import pytest
import SimpleITK
from PIL import Image
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.encaps import generate_frames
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
    region,
    save_dicom,
    save_movie,
    with_codestreams,
)


def encoded(frames, kind):
    buffers = [io.BytesIO() for _ in frames]
    for frame, buffer in zip(frames, buffers, strict=True):
        Image.fromarray(frame).save(buffer, kind)
    return [buffer.getvalue() for buffer in buffers]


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


@pytest.mark.parametrize(
    ("frames", "colors"),
    [
        (noise(1), "MONOCHROME2"),
        (noise(1) * np.uint16(257), "MONOCHROME2"),
        (noise(1) * np.int16(16) - 2048, "MONOCHROME2"),
        (noise(1, (3,)), "RGB"),
        (np.stack([noise(1), *np.full((2, 1, HEIGHT, WIDTH), 128, np.uint8)], axis=-1), "YBR_FULL"),
    ],
)
def test_lossless_jpeg_gives_the_frames_exactly(tmp_path, opened, frames, colors):
    image = SimpleITK.GetImageFromArray(frames[0], isVector=frames.ndim == 4)
    SimpleITK.WriteImage(image, tmp_path / "itk.dcm", useCompression=True, compressor="JPEG")
    written = pydicom.dcmread(tmp_path / "itk.dcm")
    assert written.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    streams = list(generate_frames(written.PixelData, number_of_frames=1))
    video = opened(with_codestreams(cine(frames, colors), uid.JPEGLosslessSV1, streams))
    expected = np.stack([noise(1)[0]] * 3, axis=-1) if colors == "YBR_FULL" else frames[0]
    assert np.array_equal(video.stored(0), expected)


def test_12_bit_jpeg_reads_as_itk_reads_it():
    path = get_testdata_file("JPGExtended.dcm", download=False)
    expected = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[0]
    assert expected.max() > 255
    assert np.abs(open_video(path).stored(0).astype(int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("stored", "elements"),
    [
        (255 - noise(), {"PresentationLUTShape": "INVERSE"}),
        (255 - noise(), {"RescaleSlope": -1}),
        (noise() * np.uint16(16) + 0x8000, {"BitsStored": 12, "HighBit": 11}),
    ],
)
def test_elements_that_change_the_grey_levels_are_honoured(opened, stored, elements):
    assert np.array_equal(read_all(opened(cine(stored, **elements))), noise())


@pytest.mark.parametrize(
    "element", [{"PhotometricInterpretation": "HSV"}, {"BitsAllocated": 1}, {"PixelSpacing": [0.1]}]
)
def test_an_element_that_cannot_be_honoured_is_named(opened, element):
    with pytest.raises(EmasamError, match=next(iter(element))):
        opened(cine(noise(), **element))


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


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def series(folder, elements):
    for number, each in enumerate(elements):
        save_dicom(folder / f"{number}.dcm", cine(noise(1), InstanceNumber=number, **each))
    return open_video(folder).info


def test_each_pane_of_a_split_screen_has_its_own_pixel_size(opened):
    panes = [region(0.01, RegionLocationMaxX1=31), region(0.005, RegionLocationMinX0=32)]
    info = opened(cine(noise(), SequenceOfUltrasoundRegions=panes)).info
    boxes = [(8, 8, 32, 24), (32, 8, 60, 24), (8, 8, 60, 24)]
    assert [info.spacing(4, box) for box in boxes] == [(0.1, 0.1), (0.05, 0.05), None]


def test_a_change_of_depth_changes_the_pixel_size_from_its_frame_on(tmp_path):
    info = series(tmp_path, [{"SequenceOfUltrasoundRegions": [region(cm)]} for cm in (0.01, 0.01, 0.02)])
    assert [info.spacing(frame) for frame in range(3)] == [(0.1, 0.1), (0.1, 0.1), (0.2, 0.2)]


@pytest.mark.parametrize(
    ("times", "elements", "fps"),
    [
        (["120000", "120000", "120001"], {"FrameTime": 50}, 20),
        (["120000", "120001"], {"FrameTime": 50}, 20),
        (["120000", "120000", "120001"], {}, None),
        (["235959.9", "000000.0", "000000.1"], {}, 10),
    ],
)
def test_a_series_clock_counts_only_if_it_tells_the_frames_apart(tmp_path, times, elements, fps):
    assert series(tmp_path, [{"ContentTime": time, **elements} for time in times]).fps == fps


def test_slices_with_positions_have_poses(tmp_path):
    shared = {"PixelSpacing": [0.3, 0.2], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    info = series(tmp_path, [{"ImagePositionPatient": [x, 2, 3], **shared} for x in (0, 0.5, 1.5)])
    assert info.pose(2) @ (10, 10, 0, 1) == pytest.approx((1.5, 4, 0, 1), abs=1e-6)


def test_an_enhanced_files_frames_have_their_own_sizes_and_times(opened):
    groups = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=[size, size])],
            FrameContentSequence=[item(FrameReferenceDateTime=f"20200101120000.{tenths}")],
        )
        for size, tenths in ((0.1, 0), (0.1, 1), (0.2, 4))
    ]
    info = opened(cine(noise(3), PerFrameFunctionalGroupsSequence=groups)).info
    assert (info.spacing(1), info.spacing(2), info.seconds(2)) == ((0.1, 0.1), (0.2, 0.2), 0.4)


def test_a_cine_has_no_slice_spacing(opened):
    stated = {"PixelSpacing": [0.2, 0.2], "SpacingBetweenSlices": 0.5}
    assert opened(cine(noise(), **stated)).info.slice_spacing_mm == 0.5
    assert not opened(cine(noise(), FrameTime=40, **stated)).info.is_sweep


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
