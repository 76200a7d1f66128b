"""The clips of a cohort, and the folders for their results."""

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.core.prompts import Lesion, Prompt, new_lesion
from emasam.io.prompts_file import read_prompts

SUMMARY = "summary.csv"
INDEX = "cohort.json"
_OURS = "|".join(map(re.escape, (SUMMARY, INDEX, "follow_up.csv", "follow_up.png")))
_RESERVED = re.compile(rf"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|{_OURS}|", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    name: str
    place: str
    """Where the user listed it, for messages."""
    video: Path | None = None
    prompts: Path | Prompt | None = None
    spacing_mm: float | None = None
    problem: str | None = None
    """Why it can't be tracked."""
    patient: str = ""
    nodule: str = ""
    visit: str = ""
    date: str = ""
    start: int | None = None
    """The first frame to track. Frames keep the numbers that they have in the whole video."""
    stop: int | None = None
    """The frame after the last."""

    @property
    def folder(self) -> str:
        """One plain step down from the output folder, on any system, whatever the name holds."""
        plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", unicodedata.normalize("NFC", self.name)).strip(". ")
        return f"_{plain}" if _RESERVED.fullmatch(plain) else plain

    def frames(self, video: VideoInfo) -> range:
        """Those of `video` that the study is about."""
        frames = range(self.start or 0, video.frames if self.stop is None else self.stop)
        if not 0 <= frames.start < frames.stop <= video.frames:
            raise EmasamError(
                f"Frames {frames.start}:{frames.stop} are not a part of the clip's 0:{video.frames}."
            )
        return frames

    def lesions(self, video: VideoInfo) -> dict[int, Lesion]:
        """Those that are listed for it, checked against `video`."""
        if isinstance(self.prompts, Path):
            return read_prompts(self.prompts, video)
        if self.prompts is None:
            return {}
        self.prompts.check_inside(video.frames, video.width, video.height)
        self.prompts.check_in_pixels(video.width, video.height)
        return {1: replace(new_lesion(1), prompts=(self.prompts,))}


def name_of(video: Path) -> str:
    """Without its suffix. The last number of a DICOM UID is no suffix."""
    name = re.sub(r"(\.nii|\.seq)?\.[a-z]\w{1,4}$", "", video.name, flags=re.IGNORECASE)
    return video.parent.name if name.lower() == "frames" else name


def legible(name: str) -> str:
    """A file's name may hold bytes that are no text, and that no table could then hold."""
    return name.encode(errors="backslashreplace").decode().replace("\\udc", "%")


def check_distinct(entries: list[Entry]) -> None:
    seen: dict[str, Entry] = {}
    for entry in entries:
        # Windows and macOS take names that differ only in case for one.
        first = seen.setdefault(entry.folder.casefold(), entry)
        if first is not entry:
            raise EmasamError(
                f"{first.place} and {entry.place} would share the folder {entry.folder!r}. "
                "Give each clip a name of its own. Several lesions in one clip go in one prompts file."
            )
