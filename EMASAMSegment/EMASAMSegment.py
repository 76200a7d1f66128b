"""The module's entry. Slicer finds its classes here by name; the work is in EMASAMSegmentLib."""

from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

from EMASAMSegmentLib.panel.panel import Panel
from EMASAMSegmentLib.session import sample, self_test
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class EMASAMSegment(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "EMASAMSegment"
        parent.categories = ["Segmentation"]
        parent.dependencies = ["Markups", "Plots", "Segmentations", "Sequences", "Tables"]
        parent.contributors = ["The EMASAMSegment contributors"]
        parent.helpText = (
            "Mark a lesion on one frame of an ultrasound video, and it is outlined on every frame. "
            "Work through the panel from top to bottom. For research; not a medical device."
        )
        parent.acknowledgementText = (
            "The network is Meta's SAM 2.1, and the moving-average pointer is from EMA-SAM."
        )
        slicer.app.connect("startupCompleted()", self._registerSample)

    def _registerSample(self) -> None:
        from SampleData import SampleDataLogic

        SampleDataLogic.registerCustomSampleDataSource(
            category="EMASAMSegment",
            sampleName=sample.NAME,
            uris=sample.NAME,  # required, though nothing is downloaded
            customDownloader=lambda _: slicer.util.getModuleLogic("EMASAMSegment").loadSample(),
            thumbnailFileName=self.resourcePath("Icons/Sample.png"),
        )


class EMASAMSegmentWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        super().setup()
        self.logic = EMASAMSegmentLogic()
        self.panel = Panel(self.logic)
        self.layout.addWidget(self.panel.widget)
        if self.parent.property("isEntered"):  # Reload makes a new widget, and does not enter it
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class EMASAMSegmentTest(self_test.WorkflowTest):
    pass
