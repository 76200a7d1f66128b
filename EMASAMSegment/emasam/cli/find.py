"""`emasam find`"""

from pathlib import Path
from typing import Annotated

import typer

from emasam.cli import options
from emasam.core.errors import EmasamError
from emasam.core.settings import Settings


@options.with_settings(only=["quality", "model", "size", "device", "precision", "picture"])
def find(
    video: Annotated[Path, typer.Argument(help="A video, DICOM or volume file, or a folder of images.")],
    out: Annotated[
        Path, typer.Option(metavar="PROMPTS", help="The prompts file to write, for track --prompts.")
    ],
    frames: options.FramesOption = None,
    settings: Settings = options.DEFAULTS,
) -> None:
    """Suggest where the lesions in a clip may be.

    It proposes up to three, as places to look. It can miss a lesion, so do not use it for screening.
    """
    from emasam.cli.console import ConsoleListener
    from emasam.io.prompts_file import write_prompts
    from emasam.io.readers.opening import open_video
    from emasam.tracking.finding import find

    if out.exists():
        raise EmasamError(f"{out} exists, and may hold someone's prompts. Choose another name or delete it.")
    with ConsoleListener("Looking") as listener, open_video(video, listener=listener) as clip:
        span = options.frame_range(frames, len(clip)) if frames else None
        lesions = find(clip, settings, frames=span, listener=listener)
    for lesion in lesions:
        (prompt,) = lesion.prompts
        assert prompt.mask
        typer.echo(f"{lesion.name}: frame {prompt.frame}, box {','.join(map(str, prompt.mask.box))}")
    out.parent.mkdir(parents=True, exist_ok=True)
    write_prompts(out, dict(enumerate(lesions, start=1)))
    typer.echo(
        f"Wrote {out}." if lesions else f"Nothing was found, which does not rule a lesion out. Wrote {out}."
    )
