"""Labelled clips, as `evaluate` and `finetune` read them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.core.video import Video
from emasam.datasets.choices import PromptKind
from emasam.datasets.pictures import save_png
from emasam.imaging.calibration import with_given_spacing
from emasam.io.prompts_file import read_prompts
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference


@dataclass(frozen=True)
class LabelledClip:
    """A clip with the right masks, and the prompt to track it from."""

    name: str
    video: Video
    reference: Mapping[int, Mask]
    """A frame that is left out is unlabelled. An empty mask says that the lesion is absent."""
    prompt: Prompt
    patient: str = ""
    """If none is given, the clip is a patient of its own."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "patient", self.patient or self.name)

    @property
    def can_be_scored(self) -> bool:
        """Whether any frame but the prompted one is labelled."""
        return bool(set(self.reference) - {self.prompt.frame})

    def prompt_by(self, kind: PromptKind) -> Prompt:
        """The clip's own prompt, or the reference's mask on that frame."""
        if kind == PromptKind.BOX:
            return self.prompt
        if not (mask := self.reference.get(self.prompt.frame)):
            raise EmasamError(f"{self.name} has no mask on frame {self.prompt.frame} to prompt with.")
        return Prompt(self.prompt.frame, mask=mask)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.video.close()


def find_clips(folder: Path | str) -> list[Path]:
    """The clips at any depth in `folder`, which may be a clip itself."""
    folder = Path(folder)
    if not folder.is_dir():
        raise EmasamError(f"{folder}: there is no such folder.")
    if not (clips := _clips_under(folder)):
        raise EmasamError(f"{folder} holds no clips. A clip is a folder with frames/ and masks/ in it.")
    return clips


def open_clip(
    folder: Path | str,
    name: str | None = None,
    listener: Listener = LOG,
    *,
    patient: str = "",
    label: int | str | None = None,
    spacing_mm: float | None = None,
) -> LabelledClip:
    """Without a prompt.json, the prompt is the box around the first mask.

    Args:
        folder: It holds frames/ and masks/, or one file for each.
        name: By default, the folder's.
        listener: Hears of anything doubtful in the files.
        patient: Whose clip it is.
        label: The lesion's, where the masks have several.
        spacing_mm: A pixel's width at the depth of the prompted frame, in place of what the frames say.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise EmasamError(f"{folder}: there is no such folder.")
    frames, masks = (_only(folder, part) for part in ("frames", "masks"))
    video = open_video(frames, spacing_mm, listener)
    try:
        reference = open_reference(masks, video.info, label, video.frame_numbers)
        prompt = _read_prompt(folder / "prompt.json", video) or _first_box(masks, reference)
        video.info, video.given_spacing = with_given_spacing(video, prompt.frame, listener), None
    except BaseException:
        video.close()
        raise
    return LabelledClip(name or folder.resolve().name, video, reference, prompt, patient)


def save_clip(clip: LabelledClip, folder: Path, first_number: int = 0) -> Path:
    """Write `clip` without loss to `folder`, which is returned. Its files count from `first_number`."""
    for frame in range(len(clip.video)):
        name = f"{first_number + frame:05}.png"
        save_png(clip.video.read(frame), folder / "frames" / name)
        if frame in clip.reference:
            save_png(
                clip.reference[frame].to_array(*clip.video.info.shape[1:]) * np.uint8(255),
                folder / "masks" / name,
            )
    (folder / "prompt.json").write_text(json.dumps({"frame": clip.prompt.frame, "box": clip.prompt.box}))
    return folder


def _clips_under(folder: Path) -> list[Path]:
    frames, masks = parts_of(folder, "frames"), parts_of(folder, "masks")
    if frames and masks:
        return [folder]
    inside = sorted(
        path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__"))
    )
    clips = [clip for path in inside for clip in _clips_under(path)]
    # Half a clip counts, so that it is reported and not passed over.
    return clips or ([folder] if frames or masks else [])


def parts_of(folder: Path, part: str) -> list[Path]:
    """What may be the `part` of the clip in `folder`: a folder of images, or a file such as frames.mp4."""
    paths = [path for path in folder.iterdir() if path.name.lower().split(".")[0] == part]
    return [path for path in paths if path.is_dir()] or [path for path in paths if path.suffix != ".csv"]


def _only(folder: Path, part: str) -> Path:
    match parts_of(folder, part):
        case [path]:
            return path
        case []:
            raise EmasamError(f"{folder} has no {part}/ folder.")
        case several:
            raise EmasamError(
                f"{folder} has {' and '.join(sorted(path.name for path in several))}: keep one."
            )


def _read_prompt(file: Path, video: Video) -> Prompt | None:
    if not file.exists():
        return None
    lesions = list(read_prompts(file, video.info).values())
    if len(lesions) != 1 or lesions[0].origin is None:
        raise EmasamError(f"{file} must say where one lesion is.")
    return lesions[0].origin


def _first_box(masks: Path, reference: Mapping[int, Mask]) -> Prompt:
    for frame in sorted(reference):
        if mask := reference[frame]:
            return Prompt(frame, box=mask.box)
    raise EmasamError(f"{masks}: no mask shows the lesion.")
