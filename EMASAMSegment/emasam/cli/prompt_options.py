"""One lesion's prompts, from the options of `emasam track`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emasam.cli import options
from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.core.prompts import Lesion, Prompt
from emasam.io.references.opening import read_mask

_LASSO = "F:X,Y,X,Y,X,Y,..."


def typed_prompts(
    video: VideoInfo,
    boxes: Sequence[str],
    lassos: Sequence[str],
    points: Sequence[str],
    not_points: Sequence[str],
    masks: Sequence[str],
    absences: Sequence[str],
    *,
    mask_label: str | None = None,
) -> tuple[Prompt, ...]:
    """In the order of frames, so that tracking starts from the earliest that shows the lesion."""
    parts: dict[int, dict[str, Any]] = defaultdict(dict)

    def set_once(frame: int, kind: str, value: object) -> None:
        if parts[frame].setdefault(kind, value) != value:
            raise EmasamError(f"Frame {frame} has more than one {kind}. For several lesions, use --prompts.")

    for text in boxes:
        frame, corners = _frame_and_numbers("--box", "F:X0,Y0,X1,Y1", text)
        set_once(frame, "box", corners)
    for text in lassos:
        frame, numbers = _frame_and_numbers("--lasso", _LASSO, text)
        set_once(frame, "lasso", tuple(zip(numbers[::2], numbers[1::2], strict=True)))
    for kind, option, texts in (("include", "--point", points), ("exclude", "--not-point", not_points)):
        for text in texts:
            frame, place = _frame_and_numbers(option, "F:X,Y", text)
            parts[frame].setdefault(kind, []).append(place)
    for text in masks:
        number, _, file = text.partition(":")
        if not (number.strip().isdecimal() and file):
            raise EmasamError(f"--mask takes F:FILE, not {text!r}.")
        set_once(int(number), "mask", read_mask(Path(file).expanduser(), video, int(number), mask_label))
    return _with_absences([Prompt(frame, **parts[frame]) for frame in parts], absences, video)


def _with_absences(prompts: list[Prompt], absences: Sequence[str], video: VideoInfo) -> tuple[Prompt, ...]:
    lesion = Lesion(tuple(prompts))
    for frames in (options.frame_range(text, video.frames, "--not-visible") for text in absences):
        if both := [prompt.frame for prompt in prompts if prompt.frame in frames]:
            raise EmasamError(f"Frame {both[0]} has both a prompt and --not-visible.")
        lesion = lesion.with_prompt(Prompt.not_visible(frames.start, frames.stop))
    return tuple(sorted(lesion.prompts, key=lambda prompt: prompt.frame))


def _frame_and_numbers(option: str, form: str, text: str) -> tuple[int, tuple[float, ...]]:
    frame, _, rest = text.partition(":")
    count = len(numbers := options.numbers(rest))
    fits = count >= 6 and count % 2 == 0 if form == _LASSO else count == form.count(",") + 1
    if not (frame.strip().isdecimal() and fits):
        raise EmasamError(f"{option} takes {form}, where F is the frame, not {text!r}.")
    return int(frame), numbers
