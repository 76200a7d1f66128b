"""The timeline, the heat map and sizes."""

import math

import numpy as np
import pytest
import slicer

from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from support.clips import rectangle
from support.slicer_app import scenes
from support.slicer_app.user import waitUntil

STATES = {2: State.UNCERTAIN, 3: State.HIDDEN, 7: State.HIDDEN}


@pytest.fixture
def doubtful(logic, video, sequence):
    logic.marks.setMask(0, video.truth(0))
    for frame in range(1, 9):
        state = STATES.get(frame, State.VISIBLE)
        mask = Mask() if state is State.HIDDEN else video.truth(frame)
        scenes.addOutlines(logic, Outline(1, frame, mask, 0.25, state))
    return logic


def test_doubtful_stretches_are_visited_in_turn(user, doubtful):
    visited = []
    for button in ("Next doubtful", "Next doubtful", "Previous doubtful"):
        user.press(button)
        visited.append(doubtful.clip.frame)
    assert visited == [2, 7, 2]
    assert "no doubtful stretch" in user.whyDisabled("Previous doubtful")


def test_a_hidden_stretch_at_the_end_is_as_long_in_the_list_as_in_the_table(user, exact):
    exact.marks.setNotVisible(7, 10)
    (row,) = exact.result.hidden_stretches()
    assert user.find("Hidden stretches").item(0).text().endswith(f"for {row['seconds']:.1f} s")


def test_the_heat_map_peaks_on_the_lesion_and_leaves_with_its_frame(user, tracked, video):
    user.set("Frame", 5)
    user.press("Heat map")
    waitUntil(lambda: tracked.review.heat.image is not None)
    heat = tracked.review.heat.image
    inside = video.truth(5).to_array(*heat.shape)
    assert heat[inside].mean() > 2 * heat[~inside].mean()

    tracked.clip.seek(6)
    assert tracked.review.heat.image is None


def test_a_disc_with_unequal_spacing_measures_its_own_area(logic):
    rows, columns = np.mgrid[:200, :400]
    disc = np.hypot((columns - 200) * 0.1, (rows - 100) * 0.25) <= 10
    logic.open(scenes.addClip([disc.astype(np.uint8)] * 2, ijkToRas=np.diag([-0.1, -0.25, 7, 1])))
    logic.marks.setMask(0, Mask.from_array(disc))
    logic.marks.setNotVisible(1)
    table = logic.measure()
    sizes = {
        title: scenes.column(table, title)
        for title in ("Area (mm²)", "Longest diameter (mm)", "Height over width")
    }
    assert [values[0] for values in sizes.values()] == pytest.approx([math.pi * 100, 20, 1], rel=0.02)
    assert all(math.isnan(values[1]) for values in sizes.values())


def test_the_plot_has_a_line_for_each_lesion_and_measuring_again_adds_no_nodes(user, drawn):
    drawn.marks.addLesion("Cyst")
    drawn.marks.setMask(3, rectangle(0, 0, 10, 20))
    user.expand("Measure")
    user.choose("Quantity", "Height over width")
    user.press("Table and plot")
    nodes = slicer.mrmlScene.GetNumberOfNodes()
    user.press("Table and plot")
    chart = slicer.mrmlScene.GetNodeByID(
        slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID()
    )
    cyst = chart.GetNthPlotSeriesNode(1)
    assert (chart.GetNumberOfPlotSeriesNodes(), cyst.GetName()) == (2, "Cyst")
    assert set(scenes.column(cyst.GetTableNode(), cyst.GetYColumnName())) == {2}
    assert slicer.mrmlScene.GetNumberOfNodes() == nodes


def test_largest_goes_to_the_largest_section(user, drawn):
    drawn.marks.setMask(6, rectangle(0, 0, 100, 100))
    user.expand("Measure")
    user.press("Largest")
    assert drawn.clip.frame == 6


def test_an_uncalibrated_clip_is_in_pixels_until_a_ruler_calibrates_it(user, video):
    user.logic.open(scenes.addClip(scenes.picturesOf(video), ijkToRas=np.diag([-1, -1, 1, 1])))
    user.logic.marks.setMask(0, rectangle(10, 10, 50, 30))
    user.expand("Measure")
    assert user.read("Size").startswith("800.0 px²")
    assert "Draw the ruler" in user.whyDisabled("Calibrate")

    user.find("Measure pages").setCurrentIndex(3)
    user.press("Ruler")
    user.drag((50, 100), (250, 100))
    user.set("Ruler length", 20.0)
    user.press("Calibrate")
    user.find("Measure pages").setCurrentIndex(0)
    assert user.read("Size").startswith("8.0 mm²")
    assert not user.logic.result.out_of_date()
