"""The file that `emasam finetune` writes: what tuning changed, and the base model that it changed."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from sam2.modeling.sam2_base import SAM2Base
from torch import Tensor, nn

from emasam.core.errors import EmasamError
from emasam.core.files import replacing
from emasam.model import catalog

FORMAT_VERSION = 1
HEAD, CHANGE, DOWN, UP, GUARD = "confidence_head.", "change.", "down.", "up.", "guard"
_KEY = "emasam"


@dataclass(frozen=True)
class Header:
    base: str
    """A released model, or the name of a weights file in the same folder."""
    base_weights: str
    """Its revision or SHA-256."""
    size: int
    adapted_encoder: bool
    version: str
    format: int = FORMAT_VERSION

    def base_for(self, path: Path) -> str:
        """The model's name or file, for the tuned file at `path`."""
        if self.base in catalog.RELEASES:
            return self.base
        file = path.with_name(Path(self.base).name)
        if not file.is_file() or catalog.identity(str(file)) != self.base_weights:
            raise EmasamError(f"{path} needs its base model in the same folder. Put {self.base} there.")
        return str(file)


def confidence_head() -> nn.Module:
    """The paper's two layers on the four mask tokens. They add to SAM 2's occlusion logit, at first 0."""
    last = nn.Linear(64, 1)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(nn.Linear(4 * 256, 64), nn.ReLU(), last)


def read_header(path: Path) -> Header | None:
    """None for any other kind of file."""
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})[_KEY])
    except (SafetensorError, KeyError):
        return None
    if record["format"] > FORMAT_VERSION:
        raise EmasamError(f"{path} was written by a later version of emasam. Upgrade to use it.")
    return Header(**record)


def write(path: Path, header: Header, tensors: Mapping[str, Tensor]) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(packed, {_KEY: json.dumps(asdict(header))}))


def apply(path: Path, network: SAM2Base) -> None:
    """Turn the base `network` into the tuned one, with every tensor accounted for."""
    tensors = {name: tensor.float() for name, tensor in load_file(path).items()}

    def take(prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): tensors.pop(name) for name in [*tensors] if name.startswith(prefix)
        }

    try:
        ups = take(UP)
        for name, change in (take(CHANGE) | {n: ups.pop(n) @ down for n, down in take(DOWN).items()}).items():
            network.get_parameter(name).add_(change)
        network.confidence_head = confidence_head().requires_grad_(False)
        network.confidence_head.load_state_dict(take(HEAD))
        network.guard = tensors.pop(GUARD)
        if tensors or ups:
            raise KeyError(min(tensors or ups))
    except (AttributeError, KeyError, RuntimeError) as error:
        raise EmasamError(f"{path} holds tensors that do not fit its base model.") from error
