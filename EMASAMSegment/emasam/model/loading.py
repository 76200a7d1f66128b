"""From settings to a model that is ready to run."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from sam2.modeling.sam2_base import SAM2Base

from emasam import __version__
from emasam.core.job import Engine
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Precision, Quality, Settings
from emasam.model import catalog, tuned
from emasam.model.devices import choose_device, choose_precision, first_line
from emasam.model.network import Model
from emasam.model.weights import load_network

PRESETS = {Quality.FAST: ("small", 288), Quality.BALANCED: ("small", 384), Quality.BEST: ("small", 512)}


class Weights(NamedTuple):
    name: str
    path: Path
    identity: str
    header: tuned.Header | None
    """Only a tuned file has one."""

    @classmethod
    def find(cls, model: str, listener: Listener = LOG) -> "Weights":
        if release := catalog.RELEASES.get(model):
            return cls(model, catalog.download(release, listener), release.revision, None)
        path, identity = Path(model).expanduser(), catalog.identity(model)
        return cls(path.name, path, identity, tuned.read_header(path))

    def network(self, size: int, listener: Listener = LOG) -> SAM2Base:
        if self.header is None:
            return load_network(self.path, size)
        network = load_network(Weights.find(self.header.base_for(self.path), listener).path, size)
        tuned.apply(self.path, network)
        return network

    @property
    def encoder_identity(self) -> str:
        return self.header.base_weights if self.header and not self.header.adapted_encoder else self.identity


def load_model(settings: Settings, listener: Listener = LOG, loaded: Model | None = None) -> Model:
    """The model that `settings` ask for. That is `loaded` itself, if it fits them."""
    weights, engine = settle(settings, listener)
    return loaded if loaded and loaded.asked_for == engine else build(weights, engine, listener)


def settle(settings: Settings, listener: Listener) -> tuple[Weights, Engine]:
    """Decide every `auto`, and fetch the weights."""
    device = choose_device(settings.device, listener)
    precision = choose_precision(settings.precision, device, listener)
    if (settings.quality, settings.precision, device.type) == (Quality.FAST, Precision.AUTO, "cpu"):
        precision = Precision.INT8
    by_device = Quality.BALANCED if device.type == "cpu" else Quality.BEST
    name, size = PRESETS[by_device if settings.quality is Quality.AUTO else settings.quality]
    weights = Weights.find(settings.model or name, listener)
    size = settings.size or (weights.header.size if weights.header else size)
    return weights, Engine(weights.name, weights.identity, size, device.type, str(precision), __version__)


def build(weights: Weights, engine: Engine, listener: Listener) -> Model:
    with suppress(torch.OutOfMemoryError):  # only a GPU raises this
        return _on_device(weights, engine, listener)
    listener.notice(f"The {engine.device} device has too little free memory, so the CPU is used.")
    precision = choose_precision(Precision.AUTO, torch.device("cpu"), listener)
    model = _on_device(weights, replace(engine, device="cpu", precision=str(precision)), listener)
    model.asked_for = engine
    return model


def _on_device(weights: Weights, engine: Engine, listener: Listener) -> Model:
    model = Model(weights.network(engine.size, listener), engine)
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
