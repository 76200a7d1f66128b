"""Choosing or importing the clip."""

from pathlib import Path
from typing import Any

import qt
import slicer

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.import_dialog import ImportDialog
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.panel.study_bar import openStudyButton
from EMASAMSegmentLib.scene import importing
from EMASAMSegmentLib.scene.clips import SequenceClip
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import wording
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class ClipBar(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Clip"), logic, feedback)
        self._nodes: list[Any] = [None]
        self._stack: Any = None
        self._clips = self.add(
            controls.comboBox(), "Clip", _("A sequence of 2D images, or a 3D volume."), self.notLive
        )
        controls.ignoreWheel(self._clips)
        self.on(self._clips.currentIndexChanged, self._choose)
        self._dialog = ImportDialog(self._import)
        tip = _("Import a video: MP4, AVI, DICOM, NRRD, a folder of images and more.")
        load = self.iconButton("Import video", "Import", tip, self._dialog.show, self.notLive)
        tip = _("A simulated ablation, with its reference.")
        sample = self.iconButton("Sample", "Simulated", tip, logic.loadSample, self.notLive)
        for button, text in ((load, _("Import")), (sample, _("Sample"))):
            button.setText(text)
            button.setToolButtonStyle(qt.Qt.ToolButtonTextBesideIcon)
        self.form.addRow(controls.row(self._clips, load, sample, openStudyButton(self), stretch=0))

        self._axis = self.add(
            controls.comboBox(("i", "j", "k")), "Time axis", _("The axis to step along."), self.notLive
        )
        self._axis.setCurrentIndex(2)
        tip = _("The frames are slices in space, so the lesion has a volume. Untick it if they are moments.")
        self._isSweep = self.add(qt.QCheckBox(_("Slices")), "Slices", tip, self.notLive)
        self.on(self._axis.currentIndexChanged, self._guessSweep)
        convert = self.button(
            _("Use as a clip"), _("Copy its slices to a sequence."), self._convert, self.notLive
        )
        self._stackRow = controls.row(
            controls.caption(_("Frames along:")), self._axis, self._isSweep, convert
        )
        self._facts = controls.line()
        self._facts.setObjectName("Clip facts")
        self._locate = self.button(
            _("Locate video…"), _("Point to the file that this clip came from."), self._locateVideo
        )
        self.form.addRow(controls.row(self._facts, self._stackRow, self._locate))

    def switch(self) -> None:
        self._stack = None
        if self.logic.workspace and isinstance(self.logic.clip, SequenceClip):
            # Or the toolbar, which is the way to step in Segment Editor, would stay with an earlier clip.
            slicer.modules.sequences.showSequenceBrowser(self.logic.clip.browser)

    def refresh(self) -> None:
        super().refresh()
        clips, stacks = importing.clipNodes(), importing.stackNodes()
        self._nodes = [None, *clips, *stacks]
        names = [node.GetName() for node in clips] + [
            _("{name} (3D volume)").format(name=node.GetName()) for node in stacks
        ]
        self._stack = self._stack if self._stack in stacks else None
        clip = self.logic.clip if self.logic.workspace else None
        current = self._stack or (clip.node if clip else None)
        controls.showItems(self._clips, [_("Choose a clip…"), *names], self._nodes.index(current))
        self._stackRow.setVisible(self._stack is not None)
        self._locate.setVisible(clip is not None and clip.whyUnreadable() is not None)
        self._facts.setVisible(self._stack is None)
        self._facts.setText(facts := wording.clipFacts(self.logic.tracking) if clip else "")
        controls.setTip(self._facts, facts)

    def _choose(self) -> None:
        node = self._nodes[self._clips.property("currentIndex")]
        if node is None or node in importing.stackNodes():
            self.logic.close()
            self._stack = node
            self._axis.setCurrentIndex(2)  # another volume's axis says nothing about this one's
            self._guessSweep()
        else:
            self.logic.open(node)

    def _guessSweep(self) -> None:
        if self._stack is not None:
            axis = self._axis.property("currentIndex")
            self._isSweep.setChecked(importing.looksLikeSlices(self._stack, axis))

    def _convert(self) -> None:
        self.logic.importVolume(self._stack, self._axis.property("currentIndex"), self._isSweep.isChecked())

    def _import(self, path: Path, frames: slice, plusConfig: Path | None, sliceSpacing: float | None) -> None:
        self.feedback.attempt(lambda: self.logic.importVideo(path, frames, plusConfig, sliceSpacing))

    def _locateVideo(self) -> None:
        if path := controls.askFile(_("The video, or one image of its folder")):
            self.logic.locateVideo(path)
