"""The clips of a cohort, and the folders for their results."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.prompts import Prompt

SUMMARY = "summary.csv"
_RESERVED = re.compile(rf"(con|prn|aux|nul|com\d|lpt\d)(\..*)?|{re.escape(SUMMARY)}|", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    name: str
    place: str
    """Where the user listed it, for messages."""
    video: Path = Path()
    prompts: Path | Prompt | None = None
    spacing_mm: float | None = None
    problem: str | None = None
    """Why it can't be tracked."""

    @property
    def folder(self) -> str:
        """One plain step down from the output folder, on any system, whatever the name holds."""
        plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", unicodedata.normalize("NFC", self.name)).strip(". ")
        return f"_{plain}" if _RESERVED.fullmatch(plain) else plain


def name_of(video: Path) -> str:
    """Without its suffix. The last number of a DICOM UID is no suffix."""
    name = re.sub(r"(\.nii|\.seq)?\.[a-z]\w{1,4}$", "", video.name, flags=re.IGNORECASE)
    return video.parent.name if name.lower() == "frames" else name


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
