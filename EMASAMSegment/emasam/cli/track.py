"""`emasam track`"""

import math
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emasam.cli import options
from emasam.cli.options import DEFAULTS
from emasam.core.errors import EmasamError
from emasam.core.settings import Settings

if TYPE_CHECKING:
    from emasam.core.prompts import Lesion
    from emasam.core.video import VideoInfo
    from emasam.store.result import Result


def _marks(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{text} May repeat.", show_default=False)


def track(
    video: Annotated[Path, typer.Argument(help="A video or DICOM file, or a folder of images.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result.")],
    box: Annotated[
        list[str] | None, _marks("--box", "F:X0,Y0,X1,Y1", "A box around the lesion on frame F.")
    ] = None,
    point: Annotated[list[str] | None, _marks("--point", "F:X,Y", "A click on the lesion.")] = None,
    not_point: Annotated[
        list[str] | None, _marks("--not-point", "F:X,Y", "A click beside the lesion.")
    ] = None,
    mask: Annotated[list[str] | None, _marks("--mask", "F:FILE", "The lesion's mask, as an image.")] = None,
    not_visible: Annotated[
        list[int] | None, _marks("--not-visible", "F", "A frame without the lesion.")
    ] = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A prompts file, for several lesions.")
    ] = None,
    method: options.MethodOption = DEFAULTS.method,
    alpha0: options.Alpha0Option = DEFAULTS.alpha0,
    gamma: options.GammaOption = DEFAULTS.gamma,
    threshold: options.ThresholdOption = DEFAULTS.threshold,
    quality: options.QualityOption = DEFAULTS.quality,
    model: options.ModelOption = DEFAULTS.model,
    size: options.SizeOption = DEFAULTS.size,
    device: options.DeviceOption = DEFAULTS.device,
    precision: options.PrecisionOption = DEFAULTS.precision,
    frames: Annotated[str | None, typer.Option(metavar="A:B", help="Only frames A to B - 1.")] = None,
    spacing: Annotated[
        str | None, typer.Option(metavar="X[,Y]", help="A pixel's size in millimetres.")
    ] = None,
    export: options.ExportOption = None,
    soft: options.SoftOption = False,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Outline the marked lesions on every frame.

    Frames count from 0. X is the column and Y the row. Ends are exclusive.
    After a stop, the same command resumes.
    """
    settings = Settings(method, alpha0, gamma, threshold, quality, model, size, device, precision)
    if prompts and (box or point or not_point or mask or not_visible):
        raise EmasamError("Give either --prompts or marks such as --box, not both.")

    from emasam.cli.console import ConsoleListener
    from emasam.exporting import exports
    from emasam.io.prompts_file import read_prompts
    from emasam.io.readers.opening import open_video
    from emasam.store.lock import alone_in
    from emasam.tracking import api

    with ConsoleListener() as listener, open_video(video, _spacing(spacing), listener) as clip:
        if prompts:
            lesions = read_prompts(prompts, clip.info)
        else:
            lesions = _marked(
                clip.info, box or [], point or [], not_point or [], mask or [], not_visible or []
            )
        formats = exports.check_export(clip, out, options.formats(export))
        wanted = _frame_range(frames, len(clip))
        result = api.track(
            clip, lesions, settings, out=out, frames=wanted, soft=soft, overwrite=overwrite, listener=listener
        )
        with result, alone_in(out):
            exports.export(result, clip, out, formats, listener)
            summary = _summary(result)
    typer.echo(f"{summary}\nThe result is in {out}.")


def _marked(
    video: "VideoInfo",
    boxes: list[str],
    points: list[str],
    not_points: list[str],
    masks: list[str],
    absences: list[int],
) -> dict[int, "Lesion"]:
    """One lesion from the marks on the command line, tracked outward from the earliest that shows it."""
    from emasam.core.masks import Mask
    from emasam.core.prompts import Lesion, Prompt
    from emasam.io.references.opening import read_mask

    marks: dict[int, dict[str, Any]] = defaultdict(dict)

    def set_once(frame: int, kind: str, value: object) -> None:
        if marks[frame].setdefault(kind, value) != value:
            raise EmasamError(f"Frame {frame} has more than one {kind}. For several lesions, use --prompts.")

    for text in boxes:
        frame, corners = _frame_and_numbers("--box", "F:X0,Y0,X1,Y1", text)
        set_once(frame, "box", corners)
    for kind, option, texts in (("include", "--point", points), ("exclude", "--not-point", not_points)):
        for text in texts:
            frame, place = _frame_and_numbers(option, "F:X,Y", text)
            marks[frame].setdefault(kind, []).append(place)
    for text in masks:
        number, _, file = text.partition(":")
        if not (number.strip().isdecimal() and file):
            raise EmasamError(f"--mask takes F:FILE, not {text!r}.")
        set_once(int(number), "mask", read_mask(Path(file).expanduser(), video, frame=int(number)))
    for frame in set(absences):
        if frame in marks:
            raise EmasamError(f"Frame {frame} has both a mark and --not-visible.")
        marks[frame]["mask"] = Mask()
    return (
        {1: Lesion(tuple(Prompt(frame, **marks[frame]) for frame in sorted(marks)), "Lesion 1")}
        if marks
        else {}
    )


def _frame_and_numbers(option: str, form: str, text: str) -> tuple[int, tuple[float, ...]]:
    frame, _, rest = text.partition(":")
    numbers = _numbers(rest)
    if not frame.strip().isdecimal() or len(numbers) != form.count(",") + 1:
        raise EmasamError(f"{option} takes {form}, not {text!r}.")
    return int(frame), numbers


def _numbers(text: str) -> tuple[float, ...]:
    """Empty unless every part is a finite number."""
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


def _spacing(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    numbers = _numbers(text)
    if len(numbers) not in (1, 2) or min(numbers) <= 0:
        raise EmasamError(f"--spacing takes millimetres above zero, such as 0.1 or 0.1,0.12, not {text!r}.")
    return numbers[0], numbers[-1]


def _frame_range(text: str | None, frame_count: int) -> range | None:
    if text is None:
        return None
    try:
        start, stop = text.split(":")
        return range(int(start or 0), int(stop or frame_count))
    except ValueError:
        raise EmasamError(f"--frames takes A:B, such as 10:50, not {text!r}.") from None


def _summary(result: "Result") -> str:
    from emasam.core.outlines import State

    lines = []
    for label, lesion in result.job.lesions.items():
        states = [state for _, _, state in result.timeline(label)]
        counts = ", ".join(f"{states.count(state)} {state}" for state in reversed(State))
        lines.append(f"{lesion.name}: {len(states)} frames ({counts}).")
    return "\n".join(lines)
