"""A data set's labelled clips and their patients, from a folder or a manifest."""

from dataclasses import dataclass
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.names import Spellings
from emasam.datasets.clips import LabelledClip, find_clips, open_clip
from emasam.io.tables import Row, portable_path, read_csv

_COLUMNS = ("clip", "patient", "name", "label", "spacing_mm")


@dataclass(frozen=True)
class ListedClip:
    """A labelled clip that is not open yet."""

    name: str
    folder: Path
    patient: str
    label: int | str | None = None
    spacing_mm: float | None = None

    def open(self, listener: Listener = LOG) -> LabelledClip:
        return open_clip(
            self.folder,
            self.name,
            listener,
            patient=self.patient,
            label=self.label,
            spacing_mm=self.spacing_mm,
        )


def list_labelled_clips(
    source: Path | str, label: int | str | None = None, listener: Listener = LOG
) -> list[ListedClip]:
    """Each is named by its path, so that P00/cine and P01/cine keep apart.

    Args:
        source: A folder of clips, in which the first folder of a clip's path is its patient. Or a CSV file
            with the columns clip and patient, and optionally name, label and spacing_mm.
        label: The lesion's, where masks have several and the manifest names none.
        listener: Hears of columns that are not used.
    """
    source = Path(source).absolute()
    if source.is_file():
        return _from_manifest(source, label, listener)
    names = {
        path: source.resolve().name if path == source else path.relative_to(source).as_posix()
        for path in find_clips(source)
    }
    return [ListedClip(name, path, patient_of(name), label) for path, name in names.items()]


def patient_of(name: str) -> str:
    """The first folder in the path `name`. A clip that lies in no folder is a patient of its own."""
    return name.partition("/")[0]


def _from_manifest(path: Path, label: int | str | None, listener: Listener) -> list[ListedClip]:
    header, rows = read_csv(path, _COLUMNS)
    if others := [column for column in header if column and column not in _COLUMNS]:
        listener.notice(f"These columns of {path.name} are not used: {', '.join(others)}.")
    clips: dict[str, ListedClip] = {}
    spellings = Spellings()
    for row in rows:
        try:
            clip = _listed(row, path.parent, label, spellings)
            if clip.name in clips:
                raise EmasamError(f"{clip.name} is listed twice. Give each row a name of its own.")
        except EmasamError as error:
            raise EmasamError(f"{path} line {row.line}: {error}") from error
        clips[clip.name] = clip
    if not clips:
        raise EmasamError(f"{path} lists no clips.")
    return list(clips.values())


def _listed(row: Row, folder: Path, label: int | str | None, spellings: Spellings) -> ListedClip:
    row.check_length()
    # A forgotten patient would put one person's clips on both sides of a split.
    if empty := [column for column in ("clip", "patient") if not row.text(column)]:
        raise EmasamError(f"it needs a {empty[0]}.")
    typed, place = portable_path(row.text("clip")), row.path("clip", folder)
    steps = place.parts[-2:] if typed.is_absolute() else [part for part in typed.parts if part != ".."]
    path = "/".join(steps) or place.resolve().name
    patient = spellings.unified(row.text("patient"))
    return ListedClip(
        row.text("name") or path, place, patient, row.text("label") or label, row.number("spacing_mm")
    )
