"""The released SAM 2.1 models and their downloads. Imports without torch, so that Slicer can list them."""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Method, Picture, Settings
from emasam.model.tuned_header import read_header

WEIGHTS_FILE = "model.safetensors"

# The hub's client reads this when it is first imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@dataclass(frozen=True)
class Release:
    name: str
    revision: str
    config: str
    """The `sam2` package's description of the architecture."""
    megabytes: int

    @property
    def repository(self) -> str:
        return f"facebook/sam2.1-hiera-{self.name}"


RELEASES = {
    release.name: release
    for release in (
        Release("tiny", "de431c4043854a71d8101e17995dfe596bf101a5", "sam2.1_hiera_t.yaml", 156),
        Release("small", "ee5bba1d82bb8749febdf90f45e84b687142ba03", "sam2.1_hiera_s.yaml", 184),
        Release("base-plus", "b7320756a13354e7530a63935656d35b2f91a290", "sam2.1_hiera_b+.yaml", 323),
        Release("large", "665f8e2ad61cf5f53d65644ff27c8ee525124610", "sam2.1_hiera_l.yaml", 898),
    )
}


ULTRASOUND, ULTRASOUND_BASE = "ultrasound", "small"
"""The weights that come with this package, and the released model that they change."""
NAMES = (ULTRASOUND, *RELEASES)


def chosen(settings: Settings) -> str:
    """The model that `settings` name, or else the default for their method and kind of picture."""
    tuned_for_it = settings.method is Method.GUARDED and settings.picture is not Picture.CAMERA
    return settings.model or (ULTRASOUND if tuned_for_it else ULTRASOUND_BASE)


def weights_file(model: str) -> Path:
    """The file of a model that is no release."""
    path = (
        Path(__file__).with_name("ultrasound.safetensors")
        if model == ULTRASOUND
        else Path(model).expanduser()
    )
    if not path.is_file():
        raise EmasamError(f"The model {model} is neither a file nor one of {', '.join(NAMES)}.")
    return path


def base_of(model: str) -> Release | None:
    """The released weights that `model` needs, if any."""
    if model in NAMES:
        return RELEASES[ULTRASOUND_BASE if model == ULTRASOUND else model]
    header = read_header(weights_file(model))
    return RELEASES.get(header.base) if header else None


def identity(model: str) -> str:
    """The revision of a released model, or the SHA-256 of a weights file."""
    if release := RELEASES.get(model):
        return release.revision
    with weights_file(model).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def downloaded(release: Release) -> Path | None:
    """The weights, if they are on disk. Asks no server."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(release.repository, WEIGHTS_FILE, revision=release.revision)
    return Path(found) if isinstance(found, str) else None


def download(release: Release, listener: Listener = LOG) -> Path:
    """The weights, fetched from huggingface.co unless they are on disk."""
    if path := downloaded(release):
        return path
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    class Relay(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            listener.download(int(self.n), int(self.total or release.megabytes * 1e6))

    listener.notice(f"Downloading the {release.name} model ({release.megabytes} MB) from huggingface.co.")
    try:
        return Path(
            hf_hub_download(release.repository, WEIGHTS_FILE, revision=release.revision, tqdm_class=Relay)
        )
    except Exception as error:  # the hub passes on whatever its HTTP library of the day raises
        raise EmasamError(
            f"The {release.name} model could not be downloaded ({type(error).__name__}). Get {WEIGHTS_FILE} "
            f"from https://huggingface.co/{release.repository} and put it in {_made_folder(release)}"
        ) from error


def _made_folder(release: Release) -> Path:
    """Where `downloaded` looks. Naming the file as the model would leave out the ultrasound weights."""
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = Path(
        HF_HUB_CACHE, "models--" + release.repository.replace("/", "--"), "snapshots", release.revision
    )
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def graph_folder(weights: str) -> Path:
    """Where the CPU's graphs for the weights with this revision or digest are kept."""
    from huggingface_hub import cached_assets_path

    return cached_assets_path("emasam", "graphs", weights)


def delete(release: Release) -> None:
    """Remove the weights, and the graphs made from them."""
    from huggingface_hub import scan_cache_dir

    shutil.rmtree(graph_folder(release.revision), ignore_errors=True)
    if downloaded(release):
        scan_cache_dir().delete_revisions(release.revision).execute()
