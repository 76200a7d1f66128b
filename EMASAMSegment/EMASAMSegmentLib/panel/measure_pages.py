"""The pages of the Measure tab."""

from functools import partial
from typing import Any

import qt

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.panel.toolbox import Toolbox
from EMASAMSegmentLib.panel.tools.ruler import RulerTool
from EMASAMSegmentLib.scene.sequences import MAX_ITEMS
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import follow_up, measuring, volumes
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class FramePage(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Frame"), logic, feedback)
        self._size = _figures("Size")
        self.form.addRow(self._size)
        tip = _("Go to the section that is measured: the largest, unless you have chosen one.")
        largest = self.button(_("Largest"), tip, self._goToLargest, self.needsOutlines)
        self._use = qt.QCheckBox(_("Use this frame"))
        self.add(self._use, "Use this frame", _("Measure here, not on the largest section."), self._whyNotUse)
        self.on(self._use.clicked, self._useFrame)
        tip = _("Forget the calipers that you have moved on this frame.")
        reset = self.button(_("Reset calipers"), tip, self._reset, self._whyNoReset)
        self.form.addRow(controls.row(largest, self._use, reset))
        self._quantity = self.add(controls.comboBox(), "Quantity", _("What to plot."), self.needsOutlines)
        table = self.button(
            _("Table and plot"), _("Measure every frame."), self._tabulate, self.needsOutlines
        )
        self.form.addRow(controls.row(self._quantity, table, stretch=0))

    def refresh(self) -> None:
        super().refresh()
        if self.logic.workspace is None:
            self._size.setText("")
        elif self.isOpen:
            tracking, frame = self.logic.tracking, self.logic.clip.frame
            titles = list(measuring.titles(tracking).values())
            controls.showItems(self._quantity, titles, max(0, self._quantity.property("currentIndex")))
            self._size.setText(measuring.describe(measuring.measureFrame(tracking, frame)))
            self._use.setChecked(frame in measuring.choices(tracking).sections)

    def _whyNotUse(self) -> str | None:
        if reason := self.needsOutlines():
            return reason
        isShown = self.logic.tracking.mask(self.logic.clip.frame, self.logic.marks.label)
        return None if isShown else _("No outline on this frame.")

    def _whyNoReset(self) -> str | None:
        if reason := self.needsClip():
            return reason
        moved = measuring.choices(self.logic.tracking).calipers_on(self.logic.clip.frame)
        return None if moved else _("Drag an end of a caliper to set it yourself.")

    def _goToLargest(self) -> None:
        self.logic.clip.seek(measuring.largestFrame(self.logic.tracking))

    def _useFrame(self) -> None:
        measuring.useSection(self.logic.tracking, self.logic.clip.frame, self._use.isChecked())

    def _reset(self) -> None:
        measuring.resetCalipers(self.logic.tracking, self.logic.clip.frame)

    def _tabulate(self) -> None:
        self.logic.measure(list(measuring.QUANTITIES)[max(0, self._quantity.property("currentIndex"))])


class VolumePage(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Volume"), logic, feedback)
        self._clips: list[Any] = []
        self._measuredFor: object = None
        self._hasSolid = False
        tip = _("Pair a transverse with a longitudinal view. A sweep needs none.")
        self._second = self.add(controls.comboBox(), "Second plane", tip, self.needsOutlines)
        self.on(self._second.currentIndexChanged, self._pair)
        self.form.addRow(_("Second plane"), self._second)

        names = "First plane from", "First plane to", "Second plane from", "Second plane to"
        self._limits = [self.add(controls.spinBox(0, 0), name, _("The planes' frames.")) for name in names]
        words = _("to"), _("and"), _("to")
        parts = [
            part for pair in zip(self._limits, map(controls.caption, words), strict=False) for part in pair
        ]
        self._ranges = controls.row(*parts, self._limits[-1])
        for place in (1, 3, 5):
            self._ranges.layout().setStretch(place, 0)
        for limit in self._limits:
            self.on(limit.valueChanged, self._setRanges)
        self.form.addRow(self._ranges)

        self._figures = _figures("Volume")
        self.form.addRow(self._figures)
        self._measure = self.button(_("Measure volume"), _("Look through every frame."), self._showFigures)
        tip = _("Make a segmentation with a closed surface.")
        surface = self.button(_("Show in 3D"), tip, logic.showSurface, self._whyNoSolid)
        save = self.button(_("Save 3D…"), _("As a label volume or a mesh."), self._save, self._whyNoSolid)
        self.form.addRow(controls.row(self._measure, surface, save))

    def switch(self) -> None:
        self._forget()

    def refresh(self) -> None:
        if self.logic.workspace and self.isOpen:
            self._showPairing()
            if self._measuredFor != self._subject():
                self._forget()
                if not (self._isLong() or self.logic.tracking.isRunning or self.needsOutlines()):
                    self.feedback.attempt(self._showFigures, clears=False)
        self._measure.setVisible(bool(self.logic.workspace) and self._isLong())
        super().refresh()

    def _isLong(self) -> bool:
        """Too long to measure after every change."""
        return len(self.logic.clip) > MAX_ITEMS

    def _subject(self) -> object:
        return self.logic.tracking.revision, self.logic.marks.label, volumes.otherPlane(self.logic.clip.node)

    def _forget(self) -> None:
        self._measuredFor, self._hasSolid = None, False
        self._figures.setText("")

    def _showFigures(self) -> None:
        self._measuredFor = self._subject()
        size = volumes.measure(self.logic.tracking)
        self._hasSolid = size.solid is not None
        self._figures.setText(volumes.describe(size))

    def _showPairing(self) -> None:
        tracking = self.logic.tracking
        planes, other = measuring.choices(tracking).planes, volumes.otherPlane(tracking.clip.node)
        self._clips = volumes.otherClips(tracking)
        items = [_("None"), _("Two ranges of this clip"), *(node.GetName() for node in self._clips)]
        current = 1 if planes else 2 + self._clips.index(other) if other in self._clips else 0
        controls.showItems(self._second, items, current)
        self._ranges.setVisible(bool(planes))
        limits = [frame for plane in planes for frame in (plane[0], plane[-1])]
        for box, frame in zip(self._limits, limits, strict=False):
            with controls.quietly(box):
                box.setMaximum(len(tracking.clip) - 1)
            controls.showValue(box, frame)

    def _pair(self) -> None:
        count, frame = len(self.logic.clip), self.logic.clip.frame
        split = frame if 0 < frame < count - 1 else count // 2
        offered = [None, (range(split), range(split, count)), *self._clips]
        volumes.pair(self.logic.tracking, offered[self._second.property("currentIndex")])

    def _setRanges(self) -> None:
        first, second, third, fourth = (box.property("value") for box in self._limits)
        volumes.pair(self.logic.tracking, (range(first, second + 1), range(third, fourth + 1)))

    def _whyNoSolid(self) -> str | None:
        why = _("Only a sweep whose outlines are up to date gives a shape in 3D.")
        return self.needsOutlines() or (None if self._hasSolid else why)

    def _save(self) -> None:
        if path := controls.askNewFile(_("Save as a label volume (.nrrd) or a mesh (.stl)"), "lesion.nrrd"):
            volumes.saveSolid(self.logic.tracking, path)
            self.feedback.say(_("Saved {name}.").format(name=path.name))


class FollowUpPage(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Follow-up"), logic, feedback)
        self._shown: tuple[str, str] | None = None
        self._patient = self.add(qt.QLineEdit(), "Patient", _("The study's code for this clip's patient."))
        self._visit = self.add(qt.QLineEdit(), "Visit", _("A date, or a time such as baseline or 6 months."))
        self._visit.setPlaceholderText("2025-03-31")
        for field in (self._patient, self._visit):
            self.on(field.editingFinished, self._setVisit)
        self.form.addRow(_("Patient"), self._patient)
        self.form.addRow(_("Visit"), self._visit)
        self._nodule = controls.label()
        self.form.addRow(self._nodule)
        quantities = controls.comboBox(list(follow_up.QUANTITIES.values()))
        self._quantity = self.add(quantities, "Follow-up quantity", _("What to plot."))
        table = self.button(_("Table and plot"), _("Of all the clips in the scene."), self._tabulate)
        table.setObjectName("Follow-up table")
        save = self.button(_("Save…"), _("Write follow_up.csv and follow_up.png."), self._save)
        save.setObjectName("Save follow-up")
        self.form.addRow(controls.row(self._quantity, table, save, stretch=0))

    def switch(self) -> None:
        self._shown = None
        self.refresh()

    def refresh(self) -> None:
        super().refresh()
        isOpen = self.logic.workspace is not None
        self._nodule.setText(
            _("Nodule: {name} (the lesion's name)").format(name=self.logic.marks.lesion.name)
            if isOpen
            else ""
        )
        # Only when it has changed, or what the user is typing would be lost.
        if (visit := follow_up.visitOf(self.logic.clip.node) if isOpen else ("", "")) != self._shown:
            self._shown = visit
            self._patient.setText(visit[0])
            self._visit.setText(visit[1])

    def _setVisit(self) -> None:
        if self.logic.workspace:
            self.logic.setVisit(self._patient.property("text"), self._visit.property("text"))

    def _tabulate(self) -> None:
        self._setVisit()
        self.logic.followUp(list(follow_up.QUANTITIES)[self._quantity.property("currentIndex")])

    def _save(self) -> None:
        self._setVisit()
        if folder := controls.askFolder(_("Save the follow-up in")):
            follow_up.save(folder)
            self.feedback.say(_("Saved follow_up.csv and follow_up.png in {folder}.").format(folder=folder))


class ScalePage(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback, toolbox: Toolbox) -> None:
        super().__init__(_("Scale"), logic, feedback)
        self._toolbox, self._tool = toolbox, toolbox.get(RulerTool)
        tip = _("Drag along a known distance, such as between two ticks of the depth scale.")
        self._ruler = self.button(_("Ruler"), tip, partial(toolbox.toggle, self._tool), self.needsFrames)
        self._ruler.setCheckable(True)
        self._length = self.add(_millimetres(0.01), "Ruler length", _("The ruler's true length."))
        self._length.setValue(10)
        tip = _("Set the size of a pixel from the ruler.")
        calibrate = self.button(_("Calibrate"), tip, self._calibrate, self._whyNoRuler)
        self.form.addRow(controls.row(self._ruler, self._length, calibrate))
        tip = _("Only for parallel slices in even steps, as from a motor. Never for a freehand sweep.")
        self._slices = self.add(_millimetres(0), "Slice spacing", tip, self._whyNoSlices)
        self._slices.setDecimals(3)
        self._slices.setSingleStep(0.1)
        self._slices.setSpecialValueText(_("None"))
        self._slices.setKeyboardTracking(False)
        self.on(self._slices.valueChanged, self._setSliceSpacing)
        self.form.addRow(_("Slice spacing"), self._slices)

    def refresh(self) -> None:
        super().refresh()
        self._ruler.setChecked(self._toolbox.inHand is self._tool)
        spacing = self.logic.tracking.job.video.slice_spacing_mm if self.logic.workspace else None
        controls.showValue(self._slices, round(spacing or 0, 3))

    def _whyNoRuler(self) -> str | None:
        return None if self._tool.ends else _("Draw the ruler first.")

    def _whyNoSlices(self) -> str | None:
        if reason := self.needsClip():
            return reason
        return _("The frames have poses.") if self.logic.tracking.job.video.poses else None

    def _calibrate(self) -> None:
        if ends := self._tool.ends:
            length = self._length.property("value")
            frames = measuring.calibrate(self.logic.tracking, *ends, length, self.logic.reporter)
            self._toolbox.take(None)
            self._ruler.setFocus()  # or it would pass to the slice spacing, for a stray key to set
            if len(frames) < len(self.logic.clip):
                sentence = _(
                    "Frames {first} to {last} are calibrated. The others have another depth or zoom."
                )
                self.feedback.say(sentence.format(first=frames[0], last=frames[-1]))

    def _setSliceSpacing(self) -> None:
        measuring.setSliceSpacing(self.logic.tracking, self._slices.property("value"))


def _figures(name: str) -> Any:
    label = controls.label()
    label.setObjectName(name)
    label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    return label


def _millimetres(least: float) -> Any:
    box = qt.QDoubleSpinBox()
    box.setRange(least, 1000)
    box.setSuffix(" mm")
    return box
