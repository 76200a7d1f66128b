"""`emasam info`"""

import json
from pathlib import Path
from typing import Annotated

import typer

_FACTS = ("frames", "width", "height", "fps", "spacing_mm")


def info(
    video: Annotated[Path, typer.Argument(help="A video, DICOM or volume file, or a folder of images.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show a clip's length, size, rate and pixel size."""
    from emasam.io.readers.opening import open_video

    with open_video(video) as clip:
        facts = clip.info
    if as_json:
        typer.echo(json.dumps({name: getattr(facts, name) for name in _FACTS}))
        return
    rate = f"{facts.fps:.4g} frames a second" if facts.fps else "unknown"
    spacing = "{:.4g} x {:.4g} mm".format(*facts.spacing_mm) if facts.spacing_mm else "uncalibrated"
    if facts.is_calibrated and not facts.spacing_mm:
        spacing = "differs between frames or panes"
    typer.echo(
        f"Frames:  {facts.frames}\nSize:    {facts.width} x {facts.height} pixels\n"
        f"Rate:    {rate}\nSpacing: {spacing}"
    )
