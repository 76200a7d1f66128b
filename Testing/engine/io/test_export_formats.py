"""Each export is read back by something other than our own code."""

import csv
import gzip

import av
import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from emasam.core.masks import Mask
from emasam.core.video import ArrayVideo
from emasam.exporting.exports import FORMATS, export
from emasam.io.readers.opening import open_video
from support.clip_files import HEIGHT, PATIENT, WIDTH, cine, noise, result_of, save_dicom
from support.clips import rectangle
from support.data import DATA, needs_data

OUTER, INNER = rectangle(10, 8, 40, 28), rectangle(20, 12, 25, 16)
TWO = {1: {1: INNER, 2: INNER}, 7: {0: OUTER, 1: OUTER, 2: Mask()}}
VIDEO = ArrayVideo(noise(4), fps=20, spacing_mm=(0.2, 0.3))


def whole(mask):
    return mask.to_array(HEIGHT, WIDTH)


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_one_lesion_gives_a_white_png_for_each_tracked_frame(tmp_path):
    export(result_of(VIDEO, {7: TWO[7]}), VIDEO, tmp_path, ["png"])
    files = sorted((tmp_path / "masks").iterdir())
    assert [file.name for file in files] == ["00000.png", "00001.png", "00002.png"]
    for file, mask in zip(files, TWO[7].values(), strict=True):
        assert np.array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(file)), 255 * whole(mask))


@pytest.mark.parametrize(
    ("name", "together", "alone"),
    [
        ("png", "masks/00001.png", "masks/lesion-7/00001.png"),
        ("nrrd", "labels.nrrd", "lesion-7-labels.nrrd"),
        ("nifti", "labels.nii.gz", "lesion-7-labels.nii.gz"),
    ],
)
def test_no_pixel_of_overlapping_lesions_is_lost(tmp_path, name, together, alone):
    def frame_1(file):
        if name == "png":
            return np.array(Image.open(tmp_path / file))
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / file))[1]

    export(result_of(VIDEO, TWO), VIDEO, tmp_path, [name])
    assert np.array_equal(frame_1(together), np.where(whole(INNER), 1, 7 * whole(OUTER)))
    assert np.array_equal(frame_1(alone) > 0, whole(OUTER))


@settings(max_examples=25)
@given(
    st.sampled_from(["nrrd", "mha", "nii.gz"]),
    st.tuples(*[st.integers(-179, 179)] * 3),
    st.tuples(*[st.floats(0.05, 2)] * 3),
    st.tuples(*[st.floats(-200, 200)] * 3),
    st.tuples(st.integers(0, WIDTH - 1), st.integers(0, HEIGHT - 1), st.integers(0, 3)),
)
def test_a_pixel_keeps_its_place_in_space_through_any_volume(
    tmp_path_factory, suffix, angles, spacing, origin, voxel
):
    folder = tmp_path_factory.mktemp("geometry")
    source = SimpleITK.GetImageFromArray(noise(4))
    source.SetDirection(Rotation.from_euler("xyz", angles, degrees=True).as_matrix().ravel())
    source.SetSpacing(spacing)
    source.SetOrigin(origin)
    SimpleITK.WriteImage(source, folder / f"source.{suffix}")
    x, y, frame = voxel
    with open_video(folder / f"source.{suffix}") as video:
        result = result_of(video, {1: {frame: rectangle(x, y, x + 1, y + 1)}})
        paths = export(result, video, folder, ["nrrd", "nifti"])
    for path in paths[1:]:
        labels = SimpleITK.ReadImage(path)
        (found,) = np.argwhere(SimpleITK.GetArrayFromImage(labels).T).tolist()
        assert labels.GetSize() == source.GetSize()
        expected = source.TransformIndexToPhysicalPoint(voxel)
        assert labels.TransformIndexToPhysicalPoint(found) == pytest.approx(expected, abs=0.001)


def test_frames_csv_has_a_row_for_each_lesion_and_tracked_frame(tmp_path):
    export(result_of(VIDEO, TWO, {7: "=1+1"}), VIDEO, tmp_path)
    assert (tmp_path / "frames.csv").read_text().splitlines() == [
        "frame,seconds,label,name,state,confidence,prompted,area_px,x0,y0,x1,y1,area_mm2",
        "1,0.05,1,Lesion 1,visible,0.875,0,20,20,12,25,16,1.2",
        "2,0.1,1,Lesion 1,visible,0.875,0,20,20,12,25,16,1.2",
        "0,0.0,7,'=1+1,visible,0.875,1,600,10,8,40,28,36.0",
        "1,0.05,7,'=1+1,visible,0.875,0,600,10,8,40,28,36.0",
        "2,0.1,7,'=1+1,hidden,0.125,0,0,,,,,0.0",
    ]


@pytest.mark.parametrize(
    ("spacing", "column", "area"), [((0.2, 0.3), "area_mm2", 36), (None, "area_px", 600)]
)
def test_measurements_are_in_millimetres_only_where_calibrated(tmp_path, spacing, column, area):
    video, name = ArrayVideo(noise(4), spacing_mm=spacing), 'Knötchen, "links"'
    export(result_of(video, {7: TWO[7]}, {7: name}), video, tmp_path, ["csv"])
    row = rows_of(tmp_path / "measurements.csv")[0]
    assert (row["name"], float(row[column])) == (name, area)


def test_the_overlay_shows_the_outline_and_only_the_scan_area(tmp_path):
    video, area = ArrayVideo(np.full((4, 240, 320), 120, np.uint8), fps=20), rectangle(50, 40, 251, 201)
    area.pixels[:40, -40:] = False
    result = result_of(video, {1: dict.fromkeys(range(1, 4), rectangle(100, 100, 160, 150))}, scan_area=area)
    export(result, video, tmp_path, ["mp4"])
    with av.open(tmp_path / "overlay.mp4") as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.05, 0.1])
    picture = frames[0].to_ndarray(format="rgb24").astype(int)
    assert picture.shape == (162, 202, 3)
    assert picture[:30, -30:].max() < 10
    red, green, _ = picture[60, 80]
    assert green > red + 50
    assert picture[85, 80] == pytest.approx([120] * 3, abs=4)


def segments_in(path):
    """Each mask by its segment's name and the source's UID and frame number."""
    dataset = pydicom.dcmread(path)
    found = {}
    pixels = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    for groups, plane in zip(dataset.PerFrameFunctionalGroupsSequence, pixels, strict=True):
        segment = dataset.SegmentSequence[groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        source = groups.DerivationImageSequence[0].SourceImageSequence[0]
        key = segment.SegmentLabel, source.ReferencedSOPInstanceUID, source.get("ReferencedFrameNumber")
        found[key] = Mask.from_array(plane)
    return found


@pytest.mark.parametrize("elements", [{}, {"FrameOfReferenceUID": "1.2.9", "PixelSpacing": [0.2, 0.2]}])
def test_dicom_segments_refer_to_the_frames_of_a_cine(tmp_path, elements):
    source = cine(noise(4, width=63, height=47), **elements)  # planes that end within a byte
    video = open_video(save_dicom(tmp_path / "cine.dcm", source))
    export(result_of(video, TWO, {1: "结节", 7: "a\\b" + "c" * 99}), video, tmp_path, ["dicom-seg"])
    long_name, instance = "a/b" + "c" * 61, source.SOPInstanceUID
    assert segments_in(tmp_path / "segmentation.dcm") == {
        ("结节", instance, 2): INNER,
        ("结节", instance, 3): INNER,
        (long_name, instance, 1): OUTER,
        (long_name, instance, 2): OUTER,
        (long_name, instance, 3): Mask(),
    }
    assert pydicom.dcmread(tmp_path / "segmentation.dcm").PatientName == PATIENT[0]
    segmentation = highdicom.seg.segread(tmp_path / "segmentation.dcm")
    second_frame = segmentation.get_pixels_by_source_frame(instance, [2])[0]
    assert [Mask.from_array(second_frame[..., segment]) for segment in (0, 1)] == [INNER, OUTER]


def test_dicom_segments_refer_to_the_files_of_a_folder(tmp_path):
    sources = [cine(noise(1)) for _ in range(3)]
    for number, source in enumerate(sources):
        save_dicom(tmp_path / "clip" / str(number), source)
    video = open_video(tmp_path / "clip")
    export(result_of(video, {1: {1: INNER, 2: OUTER}}), video, tmp_path, ["dicom-seg"])
    assert segments_in(tmp_path / "segmentation.dcm") == {
        ("Lesion 1", sources[1].SOPInstanceUID, None): INNER,
        ("Lesion 1", sources[2].SOPInstanceUID, None): OUTER,
    }


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("formats/*.dcm")), ids=lambda path: path.name)
def test_real_scanners_files_take_a_dicom_segmentation(tmp_path, path):
    video = open_video(path)
    export(result_of(video, {1: {len(video) - 1: OUTER}}), video, tmp_path, ["dicom-seg"])
    assert list(segments_in(tmp_path / "segmentation.dcm").values()) == [OUTER]


def test_only_the_dicom_segmentation_names_the_patient(tmp_path, caplog):
    video = open_video(save_dicom(tmp_path / "cine.dcm", cine(noise(4))))
    result = result_of(video, TWO)
    export(result, video, tmp_path / "out", FORMATS)
    result.save(tmp_path / "out" / "result.emasam")

    def content(file):
        return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()

    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    assert [file.name for file in files if PATIENT[1].encode() in content(file)] == ["segmentation.dcm"]
    assert PATIENT[1] not in caplog.text
