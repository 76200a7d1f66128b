"""Options that several commands share. Those for settings are made from `Settings` itself."""

import inspect
import math
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from emasam.core.errors import EmasamError
from emasam.core.settings import Settings, describe

DEFAULTS = Settings()

Command = Callable[..., None]


def with_settings(
    *, only: Collection[str] | None = None, without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command an option for each setting, or `only` for some, or for all `without` some.

    The options stand where the command has its parameter `settings`, which gets their values:

        @options.with_settings(without=["method"])
        def evaluate(folder: Path, settings: Settings = options.DEFAULTS) -> None: ...
    """
    chosen = [f for f in fields(Settings) if (only is None or f.name in only) and f.name not in without]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**arguments: Any) -> None:
            settings = Settings(**{setting.name: arguments.pop(setting.name) for setting in chosen})
            command(settings=settings, **arguments)

        parameters = []
        for own in inspect.signature(command, eval_str=True).parameters.values():
            parameters += [
                own.replace(name=f.name, default=f.default, annotation=Annotated[f.type, _option(f.name)])
                for f in chosen
            ] if own.name == "settings" else [own]  # fmt: skip
        vars(with_options)["__signature__"] = inspect.Signature(parameters)
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_options

    return decorate


def _option(name: str) -> Any:
    metavar = "NAME|PATH" if name == "model" else None
    return typer.Option(f"--{name.replace('_', '-')}", help=describe(name).help, metavar=metavar)


ExportOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FORMAT,...",
        help="Also write png, nrrd, nifti, slicer, dicom-seg, csv, mp4, expected or hidden.",
    ),
]
SoftOption = Annotated[bool, typer.Option("--soft", help="Keep each pixel's probability too, for compare.")]
OverwriteOption = Annotated[
    bool,
    typer.Option("--overwrite", help="Change the prompts or settings of a result in DIR. It can be undone."),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, whose workers must see the same files."),
]
FramesOption = Annotated[
    str | None,
    typer.Option(metavar="A:B", help="Only the frames from A up to B, which is left out, or one frame."),
]
SpacingOption = Annotated[
    str | None,
    typer.Option(metavar="X[,Y]", help="A pixel's width in millimetres, or its width and height."),
]
SliceSpacingOption = Annotated[
    float | None, typer.Option(metavar="MM", help="The distance between frames that are parallel slices.")
]
PlusConfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The PLUS configuration with the probe's calibration.")
]


def formats(export: list[str] | None) -> list[str]:
    """`--export` may repeat, and each may name several."""
    return ",".join(export or []).split(",")


def numbers(text: str) -> tuple[float, ...]:
    """Those between the commas of `text`. Empty unless every part is a finite number."""
    try:
        parts = tuple(map(float, text.split(",")))
    except ValueError:
        return ()
    return parts if all(map(math.isfinite, parts)) else ()


def spacing(text: str) -> tuple[float, ...]:
    """One number stays one, so that pixels that are not square keep their shape."""
    sides = numbers(text)
    if len(sides) not in (1, 2) or min(sides) <= 0:
        raise EmasamError(f"--spacing takes millimetres above zero, such as 0.1 or 0.1,0.12, not {text!r}.")
    return sides


def spacings(texts: list[str] | None) -> dict[int | None, tuple[float, ...]] | None:
    """By the frame that each names, or None if it names none."""
    sizes: dict[int | None, tuple[float, ...]] = {}
    for text in texts or ():
        frame, colon, size = text.rpartition(":")
        if colon and not frame.strip().isdecimal():
            raise EmasamError(f"--spacing takes MM, or F:MM for frame F, not {text!r}.")
        sizes[int(frame) if colon else None] = spacing(size)
    return sizes or None


def frame_range(text: str, frame_count: int, option: str = "--frames") -> range:
    """The frames that `text` names for `option`: F, or A:B, where an open end is that of the clip."""
    try:
        if ":" not in text:
            return range(int(text), int(text) + 1)
        start, stop = text.split(":")
        return range(int(start or 0), int(stop or frame_count))
    except ValueError:
        raise EmasamError(f"{option} takes a frame or A:B, such as 10:50, not {text!r}.") from None
