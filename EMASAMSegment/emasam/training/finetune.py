"""Fine-tuning on a few labelled clips, from the folder to the weights file."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Method, Picture, Settings
from emasam.datasets.clips import LabelledClip
from emasam.datasets.listing import list_labelled_clips
from emasam.datasets.splits import split_by_patient
from emasam.datasets.stills import Still, read_stills
from emasam.imaging.picture_kind import clip_kind
from emasam.store.clip_identity import fingerprint
from emasam.training.recipe import Recipe
from emasam.training.sources import ClipSource, Scan, Source, StillSource

if TYPE_CHECKING:
    from emasam.training.validation import Scores

SUFFIX = ".safetensors"
_STILLS_SHARE = 0.3  # of the steps
_DEFAULTS, _RECIPE = Settings(), Recipe()


@dataclass(frozen=True)
class Tuning:
    trained_on: list[str]
    validated_on: list[str]
    before: "Scores"
    after: "Scores"
    losses: list[float]
    loss_curve: Path


def finetune(
    clips: Path | str,
    out: Path | str,
    settings: Settings = _DEFAULTS,
    recipe: Recipe = _RECIPE,
    *,
    validate_on: Sequence[Path | str] = (),
    stills: Path | str | None = None,
    listener: Listener = LOG,
) -> Tuning:
    """Tune a model on labelled clips, and write its weights. After a stop, the same call resumes.

    Args:
        clips: A folder of labelled clips, or a manifest that names them and their patients.
        out: The .safetensors file to write.
        settings: The model to start from, which is the ultrasound weights by default, and its input size.
        recipe: How long and how to train.
        validate_on: Clips, or folders of them, to keep out of training. By default, a fifth of the patients.
        stills: A folder with images/ and masks/ to learn from too.
        listener: Hears of progress.
    """
    out = Path(out)
    if out.suffix != SUFFIX:
        raise EmasamError(f"The name of the tuned weights must end in {SUFFIX}, unlike {out.name!r}.")
    if out.exists() and not _checkpoint(out).exists():
        raise EmasamError(f"{out} exists. Results name their weights, so choose another name or delete it.")
    with ExitStack() as stack:
        given, chosen = (
            [
                stack.enter_context(clip.open(listener))
                for each in sources
                for clip in list_labelled_clips(each, None, listener)
            ]
            for sources in ([clips], validate_on)
        )
        training, validation = _split(given, chosen, recipe.seed)
        pictures = read_stills(Path(stills)) if stills else []
        out.parent.mkdir(parents=True, exist_ok=True)
        if settings.picture is Picture.AUTO:
            settings = replace(settings, picture=clip_kind(training[0].video))
        return _tune(
            training, pictures, validation, out, replace(settings, method=Method.GUARDED), recipe, listener
        )


def _split(
    clips: list[LabelledClip], chosen: list[LabelledClip], seed: int
) -> tuple[list[LabelledClip], list[LabelledClip]]:
    """By patient, and by the frames themselves, since a video may be in two folders for its two lesions."""
    videos = [fingerprint(clip.video) for clip in clips]
    chosen = chosen or split_by_patient([clip for clip in clips if clip.can_be_scored], 1 / 5, seed)[1]
    chosen = chosen or [clip for clip in clips if clip.can_be_scored] or clips[:1]
    kept_out = {fingerprint(clip.video) for clip in chosen}
    patients = {clip.patient for clip, video in zip(clips, videos, strict=True) if video in kept_out}
    training = [clip for clip in clips if clip.patient not in patients]
    if not training:
        raise EmasamError(
            "Training needs at least two videos, of two patients: one to learn from and one to validate on."
        )
    for clip in chosen:
        if not clip.can_be_scored:
            raise EmasamError(f"{clip.name} can't be validated on: only its prompted frame is labelled.")
    return training, chosen


def _tune(
    clips: list[LabelledClip],
    stills: list[Still],
    validation: list[LabelledClip],
    out: Path,
    settings: Settings,
    recipe: Recipe,
    listener: Listener,
) -> Tuning:
    sources: list[Source] = list(map(ClipSource, clips))
    shares = [(1 - _STILLS_SHARE) / len(clips)] * len(clips)
    if stills:
        sources.append(StillSource(list(map(Scan.of, stills))))
        shares.append(_STILLS_SHARE)

    from emasam.model import catalog
    from emasam.model.loading import Weights, load_model
    from emasam.training.episodes import Batches
    from emasam.training.fitting import fit, plot_losses
    from emasam.training.learner import Learner
    from emasam.training.validation import validate

    model, start = load_model(settings, listener), Weights.find(catalog.chosen(settings))
    base = start.base()
    if base.name not in catalog.RELEASES and base.path.parent.resolve() != out.parent.resolve():
        raise EmasamError(f"{out} will need its base model in the same folder. Put {base.name} there.")
    learner = Learner(start, [model.size], recipe, model.device)
    checkpoint, curve = _checkpoint(out), out.with_suffix(".loss.png")
    losses = fit(
        learner,
        Batches(sources, shares, [model.size], recipe.episodes, recipe.seed),
        recipe,
        settings,
        checkpoint=checkpoint,
        request=_digest([asdict(recipe), settings.to_json(), start.identity], clips, stills),
        listener=listener,
    )
    listener.notice(f"Validating on {', '.join(clip.name for clip in validation)}.")
    before = validate(model, validation, settings)
    learner.write(out, model.size)
    plot_losses(losses, curve)
    after = validate(load_model(replace(settings, model=str(out)), listener), validation, settings)
    checkpoint.unlink()
    trained_on, validated_on = ([clip.name for clip in each] for each in (clips, validation))
    return Tuning(trained_on, validated_on, before, after, losses, curve)


def _checkpoint(out: Path) -> Path:
    return out.with_suffix(".checkpoint")


def _digest(options: object, clips: list[LabelledClip], stills: list[Still]) -> str:
    digest = hashlib.sha256(json.dumps(options).encode())
    for clip in clips:
        digest.update(fingerprint(clip.video).encode())
        for frame in sorted(clip.reference):
            digest.update(frame.to_bytes(4) + clip.reference[frame].to_bytes())
    for still in stills:
        digest.update(still.image.tobytes() + still.mask.to_bytes())
    return digest.hexdigest()
