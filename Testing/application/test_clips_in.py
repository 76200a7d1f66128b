"""Clips that come in through Slicer's own modules, or with a geometry that no node can hold."""

import numpy as np
import pytest

from emasam.core.geometry import RAS_TO_LPS, VideoInfo
from emasam.io.readers.opening import open_video
from support.clip_files import cine, noise, region, save_dicom
from support.plus_files import save_configuration, save_recording, tracked

LOAD_WITH_THE_DICOM_MODULE = """
from DICOMLib import DICOMUtils
DICOMUtils.openTemporaryDatabase(database)
DICOMUtils.importDicom(folder)
DICOMUtils.loadSeriesByUID(["1.2.3.4"])
[node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLSequenceNode")]
"""


def geometry(app):
    return VideoInfo.from_json(app.run("logic.result.job.video.to_json()"))


def reopen(app, tmp_path):
    app.run(
        "slicer.util.saveScene(path); slicer.mrmlScene.Clear(); slicer.util.loadScene(path); None",
        path=str(tmp_path / "scene.mrb"),
    )
    app.settle()


@pytest.mark.parametrize("right", [0.01, 0.005])
def test_a_cine_with_two_regions_from_the_dicom_module_keeps_its_sizes_and_times(app, tmp_path, right):
    regions = [region(0.01, RegionLocationMaxX1=31), region(right, RegionLocationMinX0=32)]
    dataset = cine(
        noise(4),
        SequenceOfUltrasoundRegions=regions,
        FrameTimeVector=[0, 30, 70, 40],
        FrameIncrementPointer=0x00181065,
        SeriesNumber=1,
        InstanceNumber=1,
    )
    save_dicom(tmp_path / "dicom" / "a.dcm", dataset)
    [name] = app.run(
        LOAD_WITH_THE_DICOM_MODULE, database=str(tmp_path / "db"), folder=str(tmp_path / "dicom")
    )
    app.settle()
    app.choose("Clip", name)
    assert app.run("logic.clip.original is not None")
    (tmp_path / "dicom" / "a.dcm").unlink()
    reopen(app, tmp_path)
    info = geometry(app)
    assert [info.spacing(1, (x, 8, x + 9, 20))[0] for x in (8, 40)] == [0.1, 10 * right]
    assert [info.seconds(frame) for frame in range(4)] == [0, 0.03, 0.1, 0.14]


def test_a_plus_recording_is_imported_with_its_configuration(app, tmp_path):
    path = save_recording(tmp_path / "sweep.igs.mha", noise(), tracked)
    configuration = save_configuration(tmp_path / "setup.xml")
    app.press("Import video")
    app.type("Import path", path, then=None)
    app.type("Import PLUS configuration", configuration, then=None)
    app.screenshot("import dialog")
    app.press("Import go")
    assert "0.09 × 0.08 mm a pixel" in app.read("Clip facts")
    reopen(app, tmp_path)
    with open_video(path, plus_config=configuration) as video:
        assert geometry(app).pose(3) == pytest.approx(video.info.pose(3))


def test_a_3d_volume_keeps_its_slices_places(app, tmp_path):
    ijkToRas = np.diag([0.2, 0.3, 0.5, 1])
    app.run(
        "slicer.util.addVolumeFromArray(np.array(voxels, 'u1'), np.array(matrix), 'Thyroid'); None",
        voxels=noise(6).tolist(),
        matrix=ijkToRas.tolist(),
    )
    app.waitUntil(lambda: "Thyroid (3D volume)" in app.choices("Clip"))
    app.choose("Clip", "Thyroid (3D volume)")
    assert app.get("Slices", "checked")
    app.screenshot("3D volume")
    app.press("Use as a clip")
    reopen(app, tmp_path)
    assert app.run("logic.clip.stack[0].GetName()") == "Thyroid"
    assert geometry(app).pose(4) @ (7, 8, 0, 1) == pytest.approx(RAS_TO_LPS @ ijkToRas @ (7, 8, 4, 1))
