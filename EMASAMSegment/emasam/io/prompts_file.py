"""The prompts file: lesions and their prompts as JSON, which the panel saves and people can write by hand."""

import json
import math
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from emasam.core.calipers import MeasuringChoices
from emasam.core.errors import EmasamError
from emasam.core.files import decoding, reading, replacing
from emasam.core.masks import Mask
from emasam.core.prompts import Lesion, Lesions, lesions_from_json, lesions_to_json
from emasam.core.video import VideoInfo
from emasam.io.references.opening import read_mask

FORMAT_VERSION = 1

Record = dict[str, Any]


def _is_whole(value: Any) -> bool:
    return type(value) is int


def _are_numbers(value: Any, count: int) -> bool:
    return (
        isinstance(value, list)
        and len(value) == count
        and all(type(number) in (int, float) and math.isfinite(number) for number in value)
    )


def _is_a(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kind)


# For each key: the test of its value, and how a message describes a right one.
Keys = dict[str, tuple[Callable[[Any], bool], str]]
_CLICKS = (
    lambda value: isinstance(value, list) and all(_are_numbers(point, 2) for point in value),
    "a list of clicks, like [[120, 85]]",
)
_FLAG = (_is_a(bool), "true or false")
_FILE_KEYS: Keys = {"version": (_is_whole, "a whole number"), "lesions": (_is_a(list), "a list")}
_LESION_KEYS: Keys = {
    "label": (lambda value: _is_whole(value) and 1 <= value <= 255, "a whole number from 1 to 255"),
    "name": (_is_a(str), "text"),
    "color": (_is_a(str), 'text like "#2ee66b"'),
    "prompts": (_is_a(list), "a list"),
    "measuring": (_is_a(dict), "as emasam saved it"),
}
_PROMPT_KEYS: Keys = {
    "frame": (_is_whole, "a whole number"),
    "box": (lambda value: _are_numbers(value, 4), "four numbers, like [x0, y0, x1, y1]"),
    "lasso": (_CLICKS[0], "a list of corners, like [[100, 60], [150, 70], [120, 110]]"),
    "include": _CLICKS,
    "exclude": _CLICKS,
    "mask": (_is_a(str), "a file name"),
    "mask_label": (lambda value: type(value) in (int, str), 'a label, a name or "all"'),
    "not_visible": _FLAG,
    "stop": (_is_whole, "a whole number"),
    "both_ways": _FLAG,
    "back_to": (_is_whole, "a whole number"),
    "borrowed": _FLAG,
    "proposed": _FLAG,
}


def read_prompts(path: Path | str, video_info: VideoInfo | None = None) -> dict[int, Lesion]:
    """The lesions in the prompts file at `path`, by label. With a clip's `video_info`, they must fit it."""
    path = Path(path)
    with reading(path):
        document = _parse(path.read_bytes())
        if isinstance(document, dict) and "frame" in document:  # a labelled clip's prompt.json
            document = {"lesions": [{"prompts": [document]}]}
        version = document.get("version") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise EmasamError("it was written by a later version of emasam. Upgrade to open it.")
        records = _checked(document, _FILE_KEYS, "lesions", "the file")["lesions"]
        lesions = lesions_from_json(
            [_lesion(record, f"lesion {n}", path.parent, video_info) for n, record in enumerate(records, 1)]
        )
        if video_info:
            for prompt in (prompt for lesion in lesions.values() for prompt in lesion.prompts):
                prompt.check_inside(video_info.frames, video_info.width, video_info.height)
                prompt.check_in_pixels(video_info.width, video_info.height)
        return lesions


def write_prompts(path: Path | str, lesions: Lesions) -> None:
    text = json.dumps(
        {"version": FORMAT_VERSION, "lesions": lesions_to_json(lesions)}, indent=2, ensure_ascii=False
    )
    with replacing(Path(path)) as partial:
        partial.write_text(text + "\n", encoding="utf-8")


def _parse(data: bytes) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_without_repeats, parse_float=_number)
    except json.JSONDecodeError as error:
        raise EmasamError(f"line {error.lineno}, column {error.colno} is not JSON: {error.msg}.") from None
    except UnicodeDecodeError:
        raise EmasamError("it is not Unicode text. Save it as UTF-8.") from None


def _number(text: str) -> float:
    """Programs that know only one kind of number write frame 3 as 3.0."""
    return int(number) if (number := float(text)).is_integer() else number


def _without_repeats(pairs: list[tuple[str, Any]]) -> Record:
    record: Record = {}
    for key, value in pairs:
        if key in record:
            raise EmasamError(f'"{key}" stands twice between one pair of braces.')
        record[key] = value
    return record


def _checked(record: Any, keys: Keys, required: str, where: str) -> Record:
    """`record` without its nulls."""
    if not isinstance(record, dict):
        raise EmasamError(f'{where} must look like {{"{required}": ...}}.')
    for key, value in record.items():
        if key not in keys:
            near = get_close_matches(key.lower(), keys, n=1)
            hint = f'Did you mean "{near[0]}"?' if near else f"The keys are {', '.join(keys)}."
            raise EmasamError(f'{where} has the unknown key "{key}". {hint}')
        is_right, description = keys[key]
        if value is not None and not is_right(value):
            raise EmasamError(f'"{key}" in {where} must be {description}, not {json.dumps(value)[:60]}.')
    if record.get(required) is None:
        raise EmasamError(f'{where} has no "{required}".')
    return {key: value for key, value in record.items() if value is not None}


def _lesion(record: Any, where: str, folder: Path, video: VideoInfo | None) -> Record:
    lesion = _checked(record, _LESION_KEYS, "prompts", where)
    prompts = enumerate(lesion["prompts"], start=1)
    with decoding(ValueError, TypeError, KeyError):
        MeasuringChoices.from_json(lesion.get("measuring", {}))
    return lesion | {
        "prompts": [_prompt(each, f"prompt {n} of {where}", folder, video) for n, each in prompts]
    }


def _prompt(record: Any, where: str, folder: Path, video: VideoInfo | None) -> Record:
    prompt = _checked(record, _PROMPT_KEYS, "frame", where)
    if prompt.get("not_visible") and any(map(prompt.get, ("box", "lasso", "include", "exclude", "mask"))):
        raise EmasamError(f'{where} has both a box, lasso, click or mask and "not_visible".')
    text, label = prompt.get("mask"), prompt.pop("mask_label", None)
    if text is None:
        return prompt
    if "." in text:  # never in Base64
        mask = read_mask(folder / text.replace("\\", "/"), video, prompt["frame"], label)
        return prompt | {"mask": mask.to_json()}
    try:
        Mask.from_json(text)
    except ValueError:
        raise EmasamError(f'"mask" in {where} is neither a file name nor a mask that emasam saved.') from None
    return prompt
