"""Ways into the module from the rest of Slicer: a dropped file, Add Data, and the menu of a node in Data."""

from pathlib import Path
from typing import Any

import qt
import slicer

from EMASAMSegmentLib.scene.translation import _

FILE_TYPE = "EMASAMSegmentClip"
_MOVIES = (".mp4", ".m4v", ".avi", ".mov", ".wmv", ".webm", ".mpg", ".mpeg")
_PLUS = (".igs.mha", ".igs.mhd", ".igs.nrrd")
_HEADER_BYTES = 4096


def moduleWidget() -> Any:
    """Brought on show, where Slicer has a window."""
    if slicer.util.mainWindow():
        slicer.util.selectModule("EMASAMSegment")
    return slicer.util.getModuleWidget("EMASAMSegment")


def importClip(path: Path) -> Any:
    """The clip's node, or None if the panel has said what is wrong with the file."""
    widget, clips = moduleWidget(), []
    widget.panel.feedback.attempt(lambda: clips.append(widget.logic.importVideo(path)))
    return clips[0].node if clips else None


class ClipReader:
    """A reader for Add Data. It claims only what Slicer itself cannot read as a clip."""

    def __init__(self, parent: Any) -> None:
        self.parent = parent

    def description(self) -> str:
        return _("Ultrasound clip (EMASAMSegment)")

    def fileType(self) -> str:
        return FILE_TYPE

    def extensions(self) -> list[str]:
        patterns = " ".join(f"*{suffix}" for suffix in (*_MOVIES, *_PLUS, ".mkv", ".mha", ".nrrd"))
        return [f"{self.description()} ({patterns})"]

    def canLoadFileConfidence(self, filePath: str) -> float:
        # Slicer's readers answer 0.5 and a hundredth for each letter of the suffix. SlicerIGSIO's, which
        # know PLUS and MKV files, so come before this one where they are installed.
        name = filePath.lower()
        if name.endswith(_MOVIES):
            return 0.6
        if name.endswith(_PLUS) or (name.endswith((".mha", ".nrrd")) and _hasPlusHeader(Path(filePath))):
            return 0.57
        return 0.4 if name.endswith(".mkv") else 0.0

    def load(self, properties: dict[str, Any]) -> bool:
        if node := importClip(Path(properties["fileName"])):
            self.parent.loadedNodes = [node.GetID()]
        return node is not None


class DropFilter(qt.QObject):
    """On the main window: one dropped clip opens at once, without the Add Data dialog."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != qt.QEvent.Drop:
            return False
        paths = [url.toLocalFile() for url in event.mimeData().urls()]
        if len(paths) != 1 or slicer.app.coreIOManager().fileType(paths[0]) != FILE_TYPE:
            return False
        event.acceptProposedAction()
        qt.QTimer.singleShot(0, lambda: importClip(Path(paths[0])))  # the file manager waits for this event
        return True


def _hasPlusHeader(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"UltrasoundImageOrientation" in file.read(_HEADER_BYTES)
