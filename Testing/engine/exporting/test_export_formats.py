"""Each export is read back by something other than our own code."""

import csv
import gzip

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from emasam.core.errors import EmasamError
from emasam.core.job import Answer
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.video import ArrayVideo
from emasam.exporting.exports import FORMATS, export
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from emasam.store.clip_identity import remember_clip
from support.clip_files import HEIGHT, PATIENT, WIDTH, cine, noise, result_of, save_dicom
from support.clips import rectangle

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
        "frame,seconds,label,name,state,confidence,prompted,area_px,x0,y0,x1,y1,area_mm2,"
        "source_frame,source_seconds,author,expected_margin_px",
        "1,0.05,1,Lesion 1,visible,0.875,0,20,20,12,25,16,1.2,1,0.05,model,",
        "2,0.1,1,Lesion 1,visible,0.875,0,20,20,12,25,16,1.2,2,0.1,model,",
        "0,0.0,7,'=1+1,visible,0.875,1,600,10,8,40,28,36.0,0,0.0,marked,",
        "1,0.05,7,'=1+1,visible,0.875,0,600,10,8,40,28,36.0,1,0.05,model,",
        "2,0.1,7,'=1+1,hidden,0.125,0,,,,,,,2,0.1,model,",
    ]


@pytest.mark.parametrize(
    ("spacing", "column", "area"), [((0.2, 0.3), "area_mm2", 36), (None, "area_px", 600)]
)
def test_measurements_are_in_millimetres_only_where_calibrated(tmp_path, spacing, column, area):
    video, name = ArrayVideo(noise(4), spacing_mm=spacing), 'Knötchen, "links"'
    export(result_of(video, {7: TWO[7]}, {7: name}), video, tmp_path, ["csv"])
    row = rows_of(tmp_path / "measurements.csv")[0]
    assert (row["name"], float(row[column])) == (name, area)


def test_a_hidden_lesion_has_no_size(tmp_path):
    export(result_of(VIDEO, TWO), VIDEO, tmp_path, ["csv"])
    hidden = rows_of(tmp_path / "measurements.csv")[-1]
    sizes = [hidden[name] for name in ("area_mm2", "longest_mm", "across_mm", "height_over_width")]
    assert (hidden["state"], sizes) == ("hidden", [""] * 4)


def test_each_frame_is_measured_with_its_own_pixel_size(tmp_path):
    video = ArrayVideo(noise(4))
    video.info = video.info.calibrated(0.1, range(1)).calibrated(0.2, range(1, 2))
    export(result_of(video, {1: dict.fromkeys(range(3), OUTER)}), video, tmp_path, ["csv"])
    for table in "frames.csv", "measurements.csv":
        assert [row["area_mm2"] for row in rows_of(tmp_path / table)] == ["6.0", "24.0", ""]


def test_rows_of_a_range_lead_back_to_the_recording(tmp_path):
    video = ArrayVideo(noise(4))
    video.info = ArrayVideo(noise(40), fps=10).info.excerpt(range(20, 28, 2))
    export(result_of(video, {1: {0: OUTER, 1: Mask(), 2: Mask(), 3: OUTER}}), video, tmp_path, "csv,hidden")
    for table in "frames.csv", "measurements.csv":
        row = rows_of(tmp_path / table)[3]
        assert [row[n] for n in ("frame", "seconds", "source_frame", "source_seconds")] == [
            "3",
            "0.6",
            "26",
            "2.6",
        ]
    assert (tmp_path / "hidden.csv").read_text().splitlines()[1:] == ["1,Lesion 1,1,3,2.2,2.6,0.4,22,25"]


def test_hidden_stretches_end_where_the_lesion_returns_or_the_clip_ends(tmp_path):
    video = ArrayVideo(noise(8), fps=10)
    masks = {frame: Mask() if frame in (1, 2, 3, 6, 7) else OUTER for frame in range(8)}
    export(result_of(video, {1: masks}), None, tmp_path, ["hidden"])
    assert (tmp_path / "hidden.csv").read_text().splitlines() == [
        "label,name,start_frame,end_frame,start_seconds,end_seconds,seconds,source_start_frame,source_end_frame",
        "1,Lesion 1,1,4,0.1,0.4,0.3,1,4",
        "1,Lesion 1,6,8,0.6,0.8,0.2,6,8",
    ]


def test_an_outline_that_is_out_of_date_is_neither_a_size_nor_a_label(tmp_path, caplog):
    result = result_of(VIDEO, {1: dict.fromkeys(range(4), OUTER)})
    result.outdate(1, [2])
    export(result, VIDEO, tmp_path, ["csv", "png", "nrrd"])
    for table in "frames.csv", "measurements.csv":
        rows = [(row["state"], row["area_mm2"]) for row in rows_of(tmp_path / table)]
        assert rows[1:] == [("visible", "36.0"), ("out of date", ""), ("visible", "36.0")]
    assert sorted(file.stem for file in (tmp_path / "masks").iterdir()) == ["00000", "00001", "00003"]
    assert not SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "labels.nrrd"))[2].any()
    assert "Left out as out of date: 1 of the outlines" in caplog.text


def test_label_volumes_list_their_tracked_frames(tmp_path):
    export(result_of(VIDEO, {1: {0: INNER, 1: Mask(), 3: INNER}, 7: TWO[7]}), VIDEO, tmp_path, "nrrd,nifti")
    for prefix, listed in ("", "0:2"), ("lesion-1-", "0:2,3:4"), ("lesion-7-", "0:3"):
        assert nrrd.read_header(str(tmp_path / f"{prefix}labels.nrrd"))["emasam_tracked_frames"] == listed
        (comment,) = nibabel.load(tmp_path / f"{prefix}labels.nii.gz").header.extensions
        assert comment.get_content() == f"emasam_tracked_frames={listed}".encode()


@pytest.mark.parametrize("name", ["png", "nrrd", "nifti"])
def test_as_a_reference_an_untracked_frame_is_unlabelled_and_a_hidden_one_absent(tmp_path, name):
    path = export(result_of(VIDEO, {7: TWO[7]}), VIDEO, tmp_path, [name])[1]
    assert dict(open_reference(path, VIDEO.info)) == TWO[7]


def test_an_expected_outline_is_written_by_itself_and_nowhere_else(tmp_path):
    result = result_of(VIDEO, {1: {0: OUTER, 1: Mask()}})
    result.add(Answer((Outline(1, 2, Mask(), 0.1, State.HIDDEN, expected=INNER, expected_margin=3.5),)))
    export(result, VIDEO, tmp_path, ["expected", "png", "nifti", "csv"])
    (file,) = (tmp_path / "expected").iterdir()
    assert file.name == "00002.png"
    assert np.array_equal(Image.open(file), 255 * whole(INNER))
    assert not np.any(Image.open(tmp_path / "masks" / "00002.png"))
    assert not SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "labels.nii.gz"))[2].any()
    assert rows_of(tmp_path / "measurements.csv")[2]["area_mm2"] == ""
    assert [row["expected_margin_px"] for row in rows_of(tmp_path / "frames.csv")] == ["", "", "3.5"]


def test_with_no_expected_outline_the_folder_is_empty(tmp_path):
    _, folder = export(result_of(VIDEO, TWO), VIDEO, tmp_path, ["expected"])
    assert not list(folder.rglob("*.png"))
    assert folder.is_dir()


def test_a_result_and_its_clip_may_be_given_as_paths(tmp_path):
    clip = save_dicom(tmp_path / "cine.dcm", cine(noise(4)))
    with open_video(clip) as video:
        result_of(video, TWO).save(tmp_path / "result.emasam")
    paths = export(str(tmp_path), str(clip), tmp_path / "out", "nrrd")
    assert [path.name for path in paths if path.exists()] == ["frames.csv", "labels.nrrd"]


def test_another_patients_clip_of_the_same_size_is_refused(tmp_path):
    frames = noise(5)
    with open_video(save_dicom(tmp_path / "own.dcm", cine(frames))) as own:
        result = result_of(own, TWO)
        remember_clip(result, own)
    frames[1] = frames[1, ::-1]
    other = save_dicom(tmp_path / "other.dcm", cine(frames))
    with pytest.raises(EmasamError, match="another clip"):
        export(result, other, tmp_path / "out", ["dicom-seg", "mp4"])
    assert not (tmp_path / "out").exists()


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
