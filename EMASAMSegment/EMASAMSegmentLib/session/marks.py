"""The engine's editor as the panel and the Python console see it: on the selected lesion, in camelCase."""

from collections.abc import Callable

from emasam.core.masks import Mask
from emasam.core.prompts import Box, Lesions, Point, Prompt, new_lesion
from emasam.editing.editor import Editor
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.session.lesion_list import LesionList


class Marks(LesionList):
    """Nothing here starts the model. Frames count from 0, ends are exclusive, and x is the column."""

    def __init__(self, editor: Editor, edit: Callable[[], Editor], changed: Signal) -> None:
        """`editor` is only read. Each change goes to what `edit` gives."""
        super().__init__(changed)
        self._editor, self._edit = editor, edit

    @property
    def lesions(self) -> Lesions:
        return self._editor.result.job.lesions

    @property
    def canUndo(self) -> bool:
        return self._editor.undo_title is not None

    @property
    def canRedo(self) -> bool:
        return self._editor.redo_title is not None

    def setPrompt(self, prompt: Prompt) -> None:
        """In place of what was said about its frames."""
        self._edit().set_prompt(self.label, prompt)

    def addToPrompt(self, prompt: Prompt) -> None:
        """Its clicks join the frame's, and its box or lasso takes the place of theirs."""
        self._edit().add_to_prompt(self.label, prompt)

    def setBox(self, frame: int, box: Box) -> None:
        self.addToPrompt(Prompt(frame, box))

    def addClick(self, frame: int, point: Point, include: bool = True) -> None:
        self.addToPrompt(Prompt(frame, include=(point,)) if include else Prompt(frame, exclude=(point,)))

    def setMask(self, frame: int, mask: Mask) -> None:
        """Take `mask` as the outline on `frame`, pixel for pixel."""
        self.setPrompt(Prompt(frame, mask=mask))

    def setNotVisible(self, frame: int, stop: int | None = None) -> None:
        """On `frame`, or from there up to `stop`."""
        self.setPrompt(Prompt.not_visible(frame, stop))

    def removePoints(self, frame: int) -> None:
        """The box, lasso and clicks on `frame`. A painted outline that they refined stays."""
        self._edit().remove_points(self.label, frame)

    def clear(self, frame: int, stop: int | None = None) -> None:
        """Remove the prompts on `frame`, or from there up to `stop`, and the outlines that they gave."""
        self._edit().remove_prompts(self.label, frame if stop is None else range(frame, stop))

    def accept(self, frames: int | range | None = None) -> None:
        """Vouch for the outlines on one frame, on a range, or on all. No run changes them then."""
        self._edit().accept(self.label, frames)

    def unaccept(self, frames: int | range | None = None) -> None:
        self._edit().unaccept(self.label, frames)

    def replaceAll(self, lesions: Lesions) -> None:
        self._edit().set_lesions(lesions or {1: new_lesion(1)})

    def removeLesion(self) -> None:
        editor = self._edit()
        with editor.step("Remove lesion"):
            editor.remove_lesion(self.label)
            if not self.lesions:
                editor.add_lesion()

    def undo(self) -> None:
        self._edit().undo()

    def redo(self) -> None:
        self._edit().redo()

    def _add(self, name: str | None) -> int:
        return self._edit().add_lesion(name)

    def _restyle(self, name: str, color: str) -> None:
        self._edit().restyle(self.label, name, color)
