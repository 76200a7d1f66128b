"""From settings to a model that is ready to run."""

import hashlib
from dataclasses import replace
from pathlib import Path

from emasam import __version__
from emasam.errors import EmasamError
from emasam.job import Engine
from emasam.listener import LOG, Listener
from emasam.model import catalog
from emasam.model.devices import choose_device, choose_precision, first_line
from emasam.model.network import Model
from emasam.model.weights import load_network
from emasam.settings import Precision, Quality, Settings

PRESETS = {Quality.FAST: ("tiny", 256), Quality.BALANCED: ("small", 384), Quality.BEST: ("small", 512)}


def load_model(settings: Settings, listener: Listener = LOG, loaded: Model | None = None) -> Model:
    """The model that `settings` ask for. That is `loaded` itself, if it fits them."""
    device = choose_device(settings.device, listener)
    precision = choose_precision(settings.precision, device, listener)
    by_device = Quality.BALANCED if device.type == "cpu" else Quality.BEST
    name, size = PRESETS[by_device if settings.quality is Quality.AUTO else settings.quality]
    name, path, weights = _find_weights(settings.model or name, listener)
    engine = Engine(name, weights, settings.size or size, device.type, str(precision), __version__)
    if loaded and loaded.engine == engine:
        return loaded
    model = Model(load_network(path, engine.size), engine)
    if device.type == "cpu":
        try:
            model.use_cpu_graphs(catalog.graph_folder(weights))
        except (RuntimeError, OSError) as error:
            listener.notice(f"OpenVINO can't be used ({first_line(error)}), so tracking is slower.")
            model.engine = replace(engine, precision=str(Precision.FLOAT32))
    return model


def _find_weights(model: str, listener: Listener) -> tuple[str, Path, str]:
    """A name for the record, the file, and what identifies its content."""
    if release := catalog.RELEASES.get(model):
        return model, catalog.download(release, listener), release.revision
    path = Path(model).expanduser()
    if not path.is_file():
        raise EmasamError(f"The model {model} is neither a file nor one of {', '.join(catalog.RELEASES)}.")
    with path.open("rb") as file:
        return path.name, path, hashlib.file_digest(file, "sha256").hexdigest()
