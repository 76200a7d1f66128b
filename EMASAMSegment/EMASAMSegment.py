"""The module's entry. Slicer finds its classes here by name; the work is in EMASAMSegmentLib."""

from typing import Any

import slicer
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget

from EMASAMSegmentLib.panel import data_menu, opening
from EMASAMSegmentLib.panel.panel import Panel
from EMASAMSegmentLib.scene import layouts
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import sample, self_test
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class EMASAMSegment(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "EMASAMSegment"
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Markups", "Plots", "Segmentations", "Sequences", "Tables"]
        parent.contributors = ["The EMASAMSegment contributors"]
        parent.helpText = _(
            "Mark a lesion on one frame of an ultrasound video, and it is outlined on every frame. "
            "Drop a video on Slicer, drag a box around the lesion, and press Track. "
            "For research; not a medical device."
        )
        parent.acknowledgementText = _(
            "The network is Meta's SAM 2.1, and the moving-average pointer is from EMA-SAM."
        )
        slicer.app.connect("startupCompleted()", self._onStarted)

    def _onStarted(self) -> None:
        self._registerSample()
        layouts.register()
        if window := slicer.util.mainWindow():
            self._dropFilter = opening.DropFilter(window)
            window.installEventFilter(self._dropFilter)
            slicer.qSlicerSubjectHierarchyScriptedPlugin(None).setPythonSource(self.parent.path)

    def _registerSample(self) -> None:
        from SampleData import SampleDataLogic

        SampleDataLogic.registerCustomSampleDataSource(
            category="EMASAMSegment",
            sampleName=sample.NAME,
            uris=sample.NAME,  # required, though nothing is downloaded
            customDownloader=lambda source: slicer.util.getModuleLogic("EMASAMSegment").loadSample(),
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


class EMASAMSegmentFileReader(opening.ClipReader):
    pass


class EMASAMSegmentSubjectHierarchyPlugin(data_menu.DataMenu):
    pass


class EMASAMSegmentTest(self_test.WorkflowTest):
    pass
