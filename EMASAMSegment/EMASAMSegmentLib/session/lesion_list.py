"""What a clip and a stream both offer the panel."""

from abc import ABC, abstractmethod

from emasam.core.errors import EmasamError
from emasam.core.prompts import Lesion, Lesions
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _


class LesionList(ABC):
    """The lesions of a clip or a stream, one of which is selected."""

    def __init__(self, changed: Signal) -> None:
        self.changed = changed
        self._label = 0

    @property
    @abstractmethod
    def lesions(self) -> Lesions: ...

    @abstractmethod
    def _add(self, name: str | None) -> int: ...

    @abstractmethod
    def removeLesion(self) -> None:
        """With its outlines. A blank lesion takes the place of the last one."""

    @abstractmethod
    def _restyle(self, name: str, color: str) -> None: ...

    @property
    def label(self) -> int:
        """Of the selected lesion."""
        return self._label if self._label in self.lesions else min(self.lesions)

    @property
    def lesion(self) -> Lesion:
        return self.lesions[self.label]

    def select(self, label: int) -> None:
        if label not in self.lesions:
            raise EmasamError(_("There is no lesion with the label {label}.").format(label=label))
        self._label = label
        self.changed.emit()

    def addLesion(self, name: str | None = None) -> int:
        """Add a lesion, select it and return its label."""
        self.select(self._add(name))
        return self.label

    def rename(self, name: str) -> None:
        if name.strip() not in ("", self.lesion.name):
            self._restyle(name.strip(), self.lesion.color)

    def recolor(self, color: str) -> None:
        """`color` is written like #2ee66b."""
        self._restyle(self.lesion.name, color)
