import json
import math
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK
from vtkmodules.vtkFiltersCore import vtkFeatureEdges
from vtkmodules.vtkIOGeometry import vtkSTLReader

import emasam
from emasam import EmasamError, Lesion, Mask, Prompt, Settings, State
from emasam.core.calipers import Caliper, Diameter, MeasuringChoices
from emasam.core.geometry import Region, VideoInfo
from emasam.core.job import Answer
from emasam.imaging.sizes import measure_outline
from emasam.simulation.sweep import SimulatedSweep
from support import command
from support.clips import rectangle
from support.nodules import ellipse, plane, result_of


def choose(result, choices):
    result.job = replace(result.job, lesions={1: replace(result.job.lesions[1], measuring=choices)})


def test_two_planes_give_the_volume_worked_out_by_hand():
    # 3.14159 / 6 × 30 × 20 × 12.5 mm = 3,927 mm³. The planes differ in pixel size and shape.
    transverse = result_of(plane(20, 12))
    longitudinal = result_of(plane(30, 13, (0.12, 0.08)), spacing=(0.12, 0.08))
    size = emasam.measure(transverse, longitudinal)
    assert size.diameters_mm == pytest.approx((30, 20, 12.5), abs=0.1)
    assert size.volume_ml == pytest.approx(3.927, rel=0.01)
    assert size.depths_mm == pytest.approx((12, 13), abs=0.1)
    assert size.depth_difference_percent == pytest.approx(8, abs=1)
    assert ([section.frame for section in size.sections], size.notes) == ([3, 3], [])
    assert emasam.measure(longitudinal, transverse).volume_ml == size.volume_ml


def test_the_depth_of_a_nodule_that_is_taller_than_wide_is_its_longest_diameter():
    size = emasam.measure(result_of(plane(8, 14)), result_of(plane(18, 14)))
    assert size.diameters_mm == pytest.approx((18, 14, 8), abs=0.1)


def test_depths_that_disagree_are_reported():
    assert "differ by 40%" in emasam.measure(result_of(plane(20, 10)), result_of(plane(30, 15))).warnings[0]


def test_two_ranges_of_one_clip_are_two_planes():
    result = result_of([*plane(20, 12), Mask(), *plane(30, 12)])
    with pytest.raises(emasam.EmasamError, match="two ranges of frames"):
        emasam.measure(result, planes=[3, 4])
    size = emasam.measure(result, planes=[(0, 7), (8, 15)])
    assert size.diameters_mm == pytest.approx((30, 20, 12), abs=0.1)
    by_hand = emasam.measure(result, planes=[(0, 7), (8, 15)], sections=[8])
    assert [(one.frame, one.chosen_by_user) for one in by_hand.sections] == [(3, False), (8, True)]
    assert not result.job.lesions[1].measuring


def test_the_two_panes_of_a_split_screen_are_two_planes():
    panes = Region((0.1, 0.1), (0, 0, 200, 300)), Region((0.2, 0.2), (200, 0, 400, 300))
    left, right = ellipse(15, 10, centre=(100, 150)), ellipse(25, 10, (0.2, 0.2), (300, 150))
    result = result_of([left], [right], info=VideoInfo(1, 400, 300).with_regions([panes]))
    size = emasam.measure(result, result, lesion=1, second_lesion="Lesion 2")
    assert size.diameters_mm == pytest.approx((25, 15, 10), abs=0.2)  # a pixel of the right pane
    with pytest.raises(EmasamError, match="one and the same"):
        emasam.measure(result, result, lesion=1)


def test_the_users_section_and_calipers_are_measured_and_said_to_be_theirs(tmp_path):
    transverse = result_of(plane(20, 12))
    depth = Caliper((200, 100), (200, 210))
    choose(transverse, MeasuringChoices().with_section(2).with_caliper(2, Diameter.ACROSS, depth))
    transverse.save(tmp_path / "result.emasam")
    size = emasam.measure(tmp_path, result_of(plane(30, 12)))
    assert size.diameters_mm == pytest.approx((30, 19.6, 11), abs=0.1)
    assert size.by_user
    assert measure_outline(transverse, transverse.outline(2)).across == pytest.approx(11)


def test_the_largest_section_is_the_largest_in_millimetres_when_the_depth_changes():
    info = VideoInfo(2, 400, 300).with_regions([[Region((0.1, 0.1))], [Region((0.15, 0.15))]])
    size = emasam.measure(result_of([ellipse(18, 11), ellipse(20, 12, (0.15, 0.15))], info=info))
    assert size.diameters_mm == pytest.approx((20, 12), abs=0.15)


def test_an_uncertain_outline_is_not_the_largest_section():
    result = result_of(plane(20, 12))
    doubtful = replace(result.outline(4), mask=ellipse(21, 12), state=State.UNCERTAIN)
    result.add(Answer((doubtful,)))
    assert emasam.measure(result).sections[0].frame != 4


def test_outlines_that_are_out_of_date_are_not_measured():
    result = result_of(plane(20, 12))
    result.job = replace(result.job, lesions={1: Lesion((Prompt(0, box=(1, 1, 50, 50)),))})
    for size in (emasam.measure(result), emasam.measure(result_of(plane(18, 12)), result)):
        assert (size.sections, size.diameters_mm, size.volume_ml) == ((), None, None)
        assert "out of date" in size.why_no_volume


def test_no_volume_is_made_up():
    single = emasam.measure(result_of(plane(20, 12)))
    assert (single.volume_ml, single.diameters_mm) == (None, pytest.approx((20, 12), abs=0.1))
    assert "neither poses nor a slice spacing" in single.why_no_volume
    uncalibrated = result_of(plane(30, 12), spacing=None)
    assert emasam.measure(uncalibrated).diameters_mm is None
    pair = emasam.measure(result_of(plane(20, 12)), uncalibrated)
    assert pair.volume_ml is None
    assert "second plane has no pixel size" in pair.why_no_volume


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sections": [7]}, "no outline on frame 7"),
        ({"sections": [1, 2]}, "at most one section"),
        ({"planes": [(0, 4), (3, 7)]}, "overlap"),
        ({"lesion": "Cyst"}, r"1 \(Lesion 1\)"),
        ({"slice_spacing_mm": 0}, "above 0"),
        ({"mesh": "nodule.obj"}, "must end in .stl"),
        ({"mesh": "nodule.stl"}, "neither poses"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(EmasamError, match=message):
        emasam.measure(result_of([*plane(20, 12), Mask()]), **arguments)


def test_a_slice_spacing_can_be_given_by_hand():
    result = result_of([Mask(), *[rectangle(50, 50, 150, 130)] * 10, Mask()])
    assert emasam.measure(result, slice_spacing_mm=1.5).volume_ml == pytest.approx(1.2, rel=0.02)


def test_the_command_measures_a_sweep_and_writes_files_that_others_read(tmp_path):
    sweep = SimulatedSweep(80, 220, 165)
    folder = result_of([sweep.truth(n) for n in range(80)], info=sweep.info, folder=tmp_path / "sweep")
    labels, mesh = tmp_path / "3d" / "nodule.nrrd", tmp_path / "3d" / "nodule.stl"
    run = command.emasam("measure", folder, "--json", "--label-volume", labels, "--mesh", mesh)
    figures = json.loads(run.stdout)
    assert figures["volume_ml"] == pytest.approx(sweep.volume_ml, rel=0.02)
    assert figures["diameters_mm"] == pytest.approx([22, 17, 12], rel=0.03)

    shapes = SimpleITK.LabelShapeStatisticsImageFilter()
    shapes.Execute(SimpleITK.ReadImage(labels))
    assert shapes.GetPhysicalSize(1) / 1000 == pytest.approx(figures["volume_ml"])
    assert shapes.GetCentroid(1) == pytest.approx((0, 17, 0), abs=0.15)

    reader, edges = vtkSTLReader(file_name=str(mesh)), vtkFeatureEdges(feature_edges=False)
    surface = reader()
    assert edges(surface).GetNumberOfCells() == 0
    assert surface.GetCenter() == pytest.approx((0, 17, 0), abs=0.4)

    emasam.measure(folder, label_volume=labels, mesh=mesh)
    SimpleITK.WriteImage(SimpleITK.Image(4, 4, 4, SimpleITK.sitkUInt8), scan := tmp_path / "sweep.nrrd")
    with pytest.raises(EmasamError, match="emasam did not write it"):
        emasam.measure(folder, label_volume=scan)
    corners = np.frombuffer(mesh.read_bytes()[84:], "(4,3)<f4, <u2")["f0"][:, 1:]
    assert np.linalg.det(corners).sum() / 6000 == pytest.approx(figures["volume_ml"], rel=0.01)


def test_the_command_prints_two_planes_or_what_is_missing(tmp_path):
    first, second = (result_of(plane(width, 12), folder=tmp_path / str(width)) for width in (20, 30))
    lines = command.emasam("measure", first, second).stdout.splitlines()
    assert float(lines[0].split()[1]) == pytest.approx(math.pi * 1.2, rel=0.01)
    assert lines[1].endswith("30.0 × 20.0 × 12.0 mm")
    alone = command.emasam("measure", first, "--json")
    assert json.loads(alone.stdout)["volume_ml"] is None
    assert "neither poses nor a slice spacing" in alone.stderr


@pytest.mark.parametrize("lobed", [False, True])
def test_one_box_gives_the_volume_within_five_percent(lobed):
    sweep = SimulatedSweep(60, lobed=lobed)
    size = emasam.measure(emasam.track(sweep, sweep.prompt, Settings()))
    assert (size.volume_ml, size.warnings) == (pytest.approx(sweep.volume_ml, rel=0.05), ())
