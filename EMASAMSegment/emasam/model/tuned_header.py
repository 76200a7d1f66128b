"""What a tuned weights file says about itself. It imports without torch, so that Slicer can read it."""

import json
from dataclasses import dataclass
from pathlib import Path

from emasam.core.errors import EmasamError

FORMAT_VERSION = 2
KEY = "emasam"


@dataclass(frozen=True)
class Header:
    base: str
    """A released model, or the name of a weights file in the same folder."""
    base_weights: str
    """Its revision or SHA-256."""
    size: int | None
    """The input size that it was tuned at, or None if it suits every quality's."""
    adapted_encoder: bool
    version: str
    format: int = FORMAT_VERSION


def read_header(path: Path) -> Header | None:
    """None for any other kind of file."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
    except SafetensorError:
        return None
    if KEY not in metadata:
        return None
    record = json.loads(metadata[KEY])
    if record["format"] > FORMAT_VERSION:
        raise EmasamError(f"{path} was written by a later version of emasam. Upgrade to use it.")
    return Header(**record)
