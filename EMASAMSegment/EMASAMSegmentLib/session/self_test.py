"""The whole workflow on the sample, for Slicer's "Reload and Test" and the catalogue's nightly test."""

from pathlib import Path
from tempfile import TemporaryDirectory

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from emasam.model import catalog
from EMASAMSegmentLib.session import sample
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.setup import installer

_FRAMES = 24


class WorkflowTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_workflow(self) -> None:
        logic = EMASAMSegmentLogic()
        try:
            if reason := logic.whyNoModel():  # a test downloads nothing
                self.skipTest(reason)
            with TemporaryDirectory() as folder:
                self._walk(logic, Path(folder))
        finally:
            logic.close()
            logic.runner.shutDown()
        self.delayDisplay("Test passed")

    def _walk(self, logic: EMASAMSegmentLogic, folder: Path) -> None:
        self.delayDisplay("Tracking the simulated clip")
        logic.setSettings(size=256)
        onDisk = installer.downloadedReleases()
        if onDisk and installer.releasedBase(catalog.chosen(logic.settings)) not in onDisk:
            logic.setSettings(model=onDisk[0].name)
        logic.loadSample(frames=_FRAMES)
        assert logic.workspace
        reference = logic.workspace.run(sample.REFERENCE)
        assert reference
        truth = reference.masks(1)
        logic.marks.setBox(0, truth[0].box)
        logic.track()
        assert len(logic.result.timeline()) == _FRAMES

        self.delayDisplay("Correcting one frame")
        corrected = _FRAMES - 3
        logic.marks.setMask(corrected, truth[corrected])
        assert logic.track().total >= _FRAMES - corrected  # and back toward the first prompt
        assert logic.tracking.mask(corrected, 1) == truth[corrected]

        self.delayDisplay("Measuring, comparing and exporting")
        assert logic.measure().GetNumberOfRows() == _FRAMES
        assert (logic.compare(reference).comparison.summary.dice or 0) > 0.7
        logic.export(folder, ["png"])
        assert len(list((folder / "masks").iterdir())) == _FRAMES

        self.delayDisplay("Saving and reopening")
        assert slicer.mrmlScene.WriteToMRB(str(folder / "scene.mrb"))
        slicer.mrmlScene.Clear()
        assert slicer.mrmlScene.ReadFromMRB(str(folder / "scene.mrb"))
        logic.reopen()
        assert logic.tracking.mask(corrected, 1) == truth[corrected]
        assert logic.track().total == 0
