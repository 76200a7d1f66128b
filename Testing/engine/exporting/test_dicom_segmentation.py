"""The DICOM segmentation is read back by pydicom, highdicom and our own reader, and checked by dciodvfy."""

import shutil
import subprocess

import highdicom
import pydicom
import pytest

import emasam
from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.exporting.exports import export
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from support.clip_files import PATIENT, cine, noise, result_of, save_dicom
from support.clips import rectangle
from support.data import DATA, needs_data

OUTER, INNER = rectangle(10, 8, 40, 28), rectangle(20, 12, 25, 16)
TWO = {1: {1: INNER, 2: INNER}, 7: {0: OUTER, 1: OUTER, 2: Mask()}}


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


def exported(folder, is_cine=True, change=lambda info: info, masks=TWO):
    """The clip, whose geometry `change` has changed, and its segmentation's path."""
    if is_cine:
        save_dicom(folder / "clip", cine(noise(4, width=63, height=47), PatientOrientation=["L", "P"]))
    for number in range(0 if is_cine else 4):
        save_dicom(folder / "clip" / str(number), cine(noise(1), InstanceNumber=number))
    video = open_video(folder / "clip")
    video.info = change(video.info)
    return video, export(result_of(video, masks), video, folder, ["dicom-seg"])[1]


def test_it_has_the_sources_orientation_and_the_pixel_size_by_row_then_column(tmp_path):
    dataset = pydicom.dcmread(exported(tmp_path, change=lambda info: info.calibrated((0.2, 0.3)))[1])
    assert dataset.PatientOrientation == ["L", "P"]
    assert dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing == [0.3, 0.2]


def changing_depth(info):
    return info.calibrated(0.1).calibrated(0.2, range(2, 4))


def test_each_plane_has_its_own_pixel_size_where_the_depth_changes(tmp_path):
    planes = pydicom.dcmread(exported(tmp_path, change=changing_depth)[1]).PerFrameFunctionalGroupsSequence
    assert [plane.PixelMeasuresSequence[0].PixelSpacing[0] for plane in planes] == [0.1, 0.2, 0.1, 0.1, 0.2]


@pytest.mark.parametrize("is_cine", [True, False])
def test_it_reads_back_with_untracked_frames_unlabelled(tmp_path, is_cine):
    video, path = exported(tmp_path, is_cine)
    for label, name in (1, "Lesion 1"), (7, "Lesion 7"):
        assert dict(open_reference(path, video.info, name)) == TWO[label]
    with pytest.raises(EmasamError, match=r"choose one .* 1 \(Lesion 1\), 2 \(Lesion 7\)"):
        open_reference(path, video.info, None)
    with pytest.raises(EmasamError, match="not an uncompressed binary segmentation"):
        open_reference(tmp_path / "clip" if is_cine else tmp_path / "clip" / "0", video.info, None)


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
@pytest.mark.parametrize("is_cine", [True, False])
@pytest.mark.parametrize("change", [lambda info: info, lambda info: info.calibrated(0.1), changing_depth])
def test_dciodvfy_finds_no_error(tmp_path, is_cine, change):
    checked = subprocess.run(
        ["dciodvfy", exported(tmp_path, is_cine, change, {1: {1: INNER, 3: INNER}, 7: {3: OUTER}})[1]],
        capture_output=True,
        check=False,
    )
    lines = checked.stderr.decode(errors="replace").splitlines()
    assert "Segmentation" in lines
    assert [line for line in lines if line.startswith("Error")] == []


def test_a_segmentation_that_is_cut_short_anywhere_is_refused_by_name(tmp_path):
    video, path = exported(tmp_path)
    whole = path.read_bytes()
    for length in range(140, len(whole) - 2, 97):
        path.write_bytes(whole[:length])
        with pytest.raises(EmasamError, match=r"segmentation\.dcm"):
            open_reference(path, video.info, 1)


def test_compare_scores_a_result_against_its_own_segmentation(tmp_path):
    with open_video(save_dicom(tmp_path / "cine.dcm", cine(noise(4)))) as video:
        result = result_of(video, {7: TWO[7]})
        result.save(tmp_path / "result.emasam")
        path = export(result, video, tmp_path, ["dicom-seg"])[1]
    assert emasam.compare_result(tmp_path, path).summary.dice == 1
