"""From settings to a model that is ready to run."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.job import ModelInfo, settled_quality
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Precision, Quality, Settings
from emasam.model import catalog, tuned
from emasam.model.devices import choose_device, choose_precision, first_line
from emasam.model.network import Model
from emasam.model.sam2_package import SAM2Base
from emasam.model.tuned_header import Header, read_header
from emasam.model.weights import load_network


class Preset(NamedTuple):
    size: int
    stride: int
    """The network looks at least at every so many frames."""


PRESETS = {Quality.FAST: Preset(288, 6), Quality.BALANCED: Preset(384, 3), Quality.BEST: Preset(512, 1)}
_EXACT_IN_8_BITS = ("tiny", "small")  # deeper encoders drift too far


def preset(settings: Settings, device: torch.device) -> Preset:
    return PRESETS[settled_quality(settings.quality, device.type)]


class Weights(NamedTuple):
    name: str
    path: Path
    identity: str
    header: Header | None
    """Only a tuned file has one."""

    @classmethod
    def find(cls, model: str, listener: Listener = LOG) -> "Weights":
        if release := catalog.RELEASES.get(model):
            return cls(model, catalog.download(release, listener), release.revision, None)
        path = catalog.weights_file(model)
        name = model if model in catalog.NAMES else path.name
        return cls(name, path, catalog.identity(model), read_header(path))

    def base(self, listener: Listener = LOG) -> "Weights":
        """The weights that a tuned file changes. Any others are their own base."""
        if self.header is None:
            return self
        if self.header.base in catalog.RELEASES:
            return Weights.find(self.header.base, listener)
        file = self.path.with_name(Path(self.header.base).name)
        if not file.is_file() or (base := Weights.find(str(file))).identity != self.header.base_weights:
            raise EmasamError(f"{self.path} needs its base model in the same folder. Put {file.name} there.")
        return base

    def load(self, size: int, listener: Listener = LOG) -> tuple[SAM2Base, tuned.Additions]:
        network = load_network(self.base(listener).path, size)
        return network, tuned.apply(self.path, network) if self.header else tuned.NO_ADDITIONS

    @property
    def encoder_identity(self) -> str:
        return self.header.base_weights if self.header and not self.header.adapted_encoder else self.identity


def load_model(settings: Settings, listener: Listener = LOG, loaded: Model | None = None) -> Model:
    """The model that `settings` ask for, ready to track any number of clips.

    Args:
        settings: Their model, quality, size, device and precision count. So do the method and the kind of
            picture, which choose the default weights.
        listener: Hears of downloads and fallbacks.
        loaded: A model from before, which is given back if it fits.
    """
    weights, engine = settle(settings, listener)
    at_hand = [model for model in (loaded, loaded and loaded.companion) if model]
    if fitting := next((model for model in at_hand if model.asked_for == engine), None):
        return fitting
    model = build(weights, engine, listener)
    if (
        loaded
        and not settings.model
        and replace(loaded.asked_for, model="", weights="") == replace(engine, model="", weights="")
    ):
        # Comparing methods, or a study with both kinds of picture, goes back and forth between the two.
        loaded.companion, model.companion = model, loaded
    return model


def settle(settings: Settings, listener: Listener) -> tuple[Weights, ModelInfo]:
    """Decide every `auto`, and fetch the weights."""
    device = choose_device(settings.device, listener)
    precision = choose_precision(settings.precision, device, listener)
    weights = Weights.find(model := catalog.chosen(settings), listener)
    if (settings.precision, device.type) == (Precision.AUTO, "cpu") and settings.quality is not Quality.BEST:
        from emasam.model.cpu_runtime import has_fast_int8

        if has_fast_int8() and (base := catalog.base_of(model)) and base.name in _EXACT_IN_8_BITS:
            precision = Precision.INT8
    size = settings.size or (weights.header and weights.header.size) or preset(settings, device).size
    return weights, ModelInfo(weights.name, weights.identity, size, device.type, str(precision), __version__)


def build(weights: Weights, engine: ModelInfo, listener: Listener) -> Model:
    with suppress(torch.OutOfMemoryError):  # only a GPU raises this
        return _on_device(weights, engine, listener)
    listener.notice(f"The {engine.device} device has too little free memory, so the CPU is used.")
    precision = choose_precision(Precision.AUTO, torch.device("cpu"), listener)
    model = _on_device(weights, replace(engine, device="cpu", precision=str(precision)), listener)
    model.asked_for = engine
    return model


def _on_device(weights: Weights, engine: ModelInfo, listener: Listener) -> Model:
    network, additions = weights.load(engine.size, listener)
    model = Model(network, engine, additions)
    if engine.device == "cuda":
        from emasam.model.cuda_runtime import CudaRuntime

        model.runtime = CudaRuntime(model.runtime.steps, model.device, model.side**2, listener)
        grey = torch.full((model.size, model.size, 3), 128, dtype=torch.uint8)
        with model.running():  # the fast path checks itself, and gives up batches if they don't fit
            with suppress(torch.OutOfMemoryError):
                model.encode([grey] * model.runtime.batch)
            model.encode([grey])
    elif engine.device == "cpu":
        from emasam.model.cpu_runtime import CpuRuntime

        try:
            folders = map(catalog.graph_folder, (weights.encoder_identity, weights.identity))
            model.runtime = CpuRuntime(model, *folders)
        except (RuntimeError, OSError) as error:
            listener.notice(f"OpenVINO can't be used ({first_line(error)}), so tracking is slower.")
            model.engine = replace(engine, precision=str(Precision.FLOAT32))
    return model
