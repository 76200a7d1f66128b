"""`emasam track`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emasam.cli import options
from emasam.core.errors import EmasamError
from emasam.core.settings import Settings

if TYPE_CHECKING:
    from emasam.core.video import Video


def _prompt(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{text} May repeat.", show_default=False)


@options.with_settings()
def track(
    video: Annotated[Path, typer.Argument(help="A video, DICOM or volume file, or a folder of images.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result.")],
    box: Annotated[
        list[str] | None, _prompt("--box", "F:X0,Y0,X1,Y1", "A box around the lesion on frame F.")
    ] = None,
    lasso: Annotated[
        list[str] | None, _prompt("--lasso", "F:X,Y,X,Y,...", "The corners of a loop around the lesion.")
    ] = None,
    point: Annotated[list[str] | None, _prompt("--point", "F:X,Y", "A click on the lesion.")] = None,
    not_point: Annotated[
        list[str] | None, _prompt("--not-point", "F:X,Y", "A click beside the lesion.")
    ] = None,
    mask: Annotated[list[str] | None, _prompt("--mask", "F:FILE", "The lesion's mask, as an image.")] = None,
    mask_label: Annotated[
        str | None, typer.Option(metavar="LABEL|NAME|all", help="Which of the mask file's labels to take.")
    ] = None,
    not_visible: Annotated[
        list[str] | None, _prompt("--not-visible", "F|A:B", "A frame, or frames, without the lesion.")
    ] = None,
    lesion: Annotated[
        int,
        typer.Option(
            metavar="LABEL", min=1, max=255, help="The number of the lesion that these prompts are for."
        ),
    ] = 1,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A prompts file, which may hold several lesions.")
    ] = None,
    settings: Settings = options.DEFAULTS,
    frames: options.FramesOption = None,
    spacing: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[F:]X[,Y]",
            help="A pixel's width in millimetres, or its width and height, on frame F or on the first "
            "prompted frame. It holds until the depth or zoom changes. May repeat.",
        ),
    ] = None,
    slice_spacing: options.SliceSpacingOption = None,
    plus_config: options.PlusConfigOption = None,
    export: options.ExportOption = None,
    soft: options.SoftOption = False,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Outline a lesion on every frame of a clip.

    Frames count from 0, X is the column and Y is the row. A box or a range stops just short of its second
    number. If it is stopped, the same command goes on where it was. If DIR holds a result already, a new
    prompt is added to it as a correction.
    """
    typed = [texts or [] for texts in (box, lasso, point, not_point, mask, not_visible)]
    if prompts and any(typed):
        raise EmasamError("Give either --prompts or options such as --box, not both.")
    if (prompts and lesion != 1) or (mask_label and not mask):
        raise EmasamError("--lesion is for options such as --box, and --mask-label is for --mask.")

    from emasam.cli.console import ConsoleListener
    from emasam.cli.describing import describe_result
    from emasam.cli.prompt_options import typed_prompts
    from emasam.core.prompts import new_lesion
    from emasam.exporting import exports
    from emasam.io.prompts_file import read_prompts
    from emasam.io.readers.opening import open_video
    from emasam.running import api
    from emasam.store.lock import alone_in

    with (
        ConsoleListener() as listener,
        open_video(
            video,
            options.spacings(spacing),
            listener,
            plus_config=plus_config,
            slice_spacing_mm=slice_spacing,
        ) as clip,
    ):
        lesions = read_prompts(prompts, clip.info) if prompts else {}
        if any(typed):
            given = typed_prompts(clip.info, *typed, mask_label=mask_label)
            others = _labels_in(out, clip) if overwrite else []
            lesions = {label: new_lesion(label) for label in others}  # named, so that they stay
            lesions[lesion] = replace(new_lesion(lesion), prompts=given)
        formats = exports.check_export(clip, out, options.formats(export), listener)
        wanted = None if frames is None else options.frame_range(frames, len(clip))
        result = api.track(
            clip, lesions, settings, out=out, frames=wanted, soft=soft, overwrite=overwrite, listener=listener
        )
        with result, alone_in(out):
            exports.write_exports(result, clip, out, formats, listener)
            summary = describe_result(result)
    typer.echo(f"{summary}\nThe result is in {out}.")


def _labels_in(folder: Path, clip: "Video") -> list[int]:
    """Of the lesions with prompts in the result that `folder` holds for `clip`."""
    from emasam.running.changing import earlier_result
    from emasam.store.result import FILE_NAME

    if (earlier := earlier_result(folder / FILE_NAME, clip, overwrite=True)) is None:
        return []
    with earlier:
        return [label for label, lesion in earlier.job.lesions.items() if lesion.origin]
