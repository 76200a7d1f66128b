"""What the module adds to Slicer."""

import qt
import slicer

import EMASAMSegment
from EMASAMSegmentLib.session import sample
from support.slicer_app import stand_ins
from support.slicer_app.user import User, descendants


def test_every_disabled_control_says_why(user, sequence):
    for reason in ("first", "Choose a clip first."):
        user.settle()
        buttons = [child for child in descendants(user.widget.parent) if child.inherits("QPushButton")]
        tips = [button.property("toolTip") for button in buttons if not button.isEnabled()]
        assert all(tips)
        assert sum(reason in tip for tip in tips) > 10
        user.logic.close()


def test_the_panel_fits_a_narrow_dock_whatever_things_are_called(user, sequence):
    user.logic.marks.rename("nodule" * 40)
    user.logic.setSettings(model="/" + "weights" * 40)
    for title in ("Set-up", "Measure", "Compare", "Export"):
        user.expand(title)
    assert user.widget.panel.widget.property("minimumSizeHint").width() < 460


def test_the_sample_is_in_sample_data_with_its_reference(user, monkeypatch):
    description = stand_ins.ModuleDescription()
    description.path = EMASAMSegment.__file__
    EMASAMSegment.EMASAMSegment(description)
    stand_ins.completeStartup()
    monkeypatch.setattr(slicer.util, "getModuleLogic", {"EMASAMSegment": user.logic}.get)
    stand_ins.SampleDataLogic.sources["EMASAMSegment", sample.NAME](None)
    assert description.categories == ["Segmentation"]
    assert user.find("Clip").property("currentText") == sample.NAME
    assert user.choices("Reference") == [sample.REFERENCE]


def test_a_reloaded_panel_takes_marks_without_being_entered_again(user, sequence):
    user.widget.exit()
    parent = qt.QWidget()
    qt.QVBoxLayout(parent)
    parent.setProperty("isEntered", True)
    reloaded = EMASAMSegment.EMASAMSegmentWidget(parent)
    reloaded.setup()
    try:
        assert User(reloaded).key("N")
        assert reloaded.logic.marks.lesion.prompt_on(0)
    finally:
        reloaded.cleanup()


def test_reload_and_test_passes(user):
    user.widget.exit()
    EMASAMSegment.EMASAMSegmentTest().runTest()
    assert slicer.util.getNode(f"{sample.NAME} scores").GetNumberOfRows()
