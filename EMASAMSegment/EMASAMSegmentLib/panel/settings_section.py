"""The paper's three parameters, in plain sight, and the other settings in a tab."""

from enum import StrEnum
from typing import Any

import qt

from emasam.core.settings import Settings, describe
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import wording
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

_STEPS = {"alpha0": 0.01, "gamma": 0.25, "threshold": 0.05}
_CHOICES = ("quality", "picture", "method", "device")


class ParameterBar(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Parameters"), logic, feedback)
        self._boxes = {name: self._box(name) for name in _STEPS}
        pairs = (controls.row(controls.caption(name), box, stretch=1) for name, box in self._boxes.items())
        self.form.addRow(controls.row(*pairs))

    def refresh(self) -> None:
        super().refresh()
        for name, box in self._boxes.items():
            controls.showValue(box, getattr(self.logic.settings, name))

    def _box(self, name: str) -> Any:
        box, description = qt.QDoubleSpinBox(), describe(name)
        box.setDecimals(3)
        box.setRange(*description.limits or ())
        box.setSingleStep(_STEPS[name])
        box.setKeyboardTracking(False)
        box.setMinimumWidth(64)
        controls.ignoreWheel(box)
        self.on(box.valueChanged, lambda: self.logic.setSettings(**{name: box.property("value")}))
        return self.add(box, name, f"{_(description.label)}. {_(description.help)}", self.notLive)


class SettingsSection(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Settings"), logic, feedback)
        self._boxes = {name: self._box(name) for name in _CHOICES}
        for name, box in self._boxes.items():
            self.form.addRow(f"{_(describe(name).label)}:", box)
        self._ranWith = controls.label()
        self._ranWith.setObjectName("Tracked with")
        reset = self.button(
            _("Reset settings"), _("Go back to the defaults."), logic.resetSettings, self._canReset
        )
        self.form.addRow(controls.row(self._ranWith, reset, stretch=0))

    def refresh(self) -> None:
        super().refresh()
        for name, box in self._boxes.items():
            with controls.quietly(box):
                box.setCurrentIndex(box.findText(str(getattr(self.logic.settings, name))))
        if self.isOpen:
            self._ranWith.setText(wording.provenance(self.logic.tracking) if self.logic.workspace else "")

    def _box(self, name: str) -> Any:
        choices: type[StrEnum] = type(getattr(Settings(), name))
        box = controls.comboBox([str(choice) for choice in choices])
        controls.ignoreWheel(box)
        self.on(box.currentIndexChanged, lambda: self.logic.chooseSetting(name, box.property("currentText")))
        return self.add(box, name, _(describe(name).help), self.notLive)

    def _canReset(self) -> str | None:
        isDefault = self.logic.settings == self.logic.defaultSettings
        return _("The settings are the defaults.") if isDefault else self.notLive()
