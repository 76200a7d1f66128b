"""Track a lesion through an ultrasound video. Importing this package imports neither torch nor NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

if TYPE_CHECKING:
    from emasam.api import track as track
    from emasam.cohort.study import batch as batch
    from emasam.errors import EmasamError as EmasamError
    from emasam.evaluation.demo import demo as demo
    from emasam.evaluation.stored import compare_result as compare_result
    from emasam.evaluation.study import evaluate as evaluate
    from emasam.io.exports import export as export
    from emasam.io.prompts_file import read_prompts as read_prompts
    from emasam.io.readers import open_video as open_video
    from emasam.io.result import Result as Result
    from emasam.io.video import ArrayVideo as ArrayVideo
    from emasam.listener import Listener as Listener
    from emasam.live.api import Live as Live
    from emasam.masks import Mask as Mask
    from emasam.model.loading import load_model as load_model
    from emasam.outlines import Outline as Outline
    from emasam.outlines import State as State
    from emasam.prompts import Lesion as Lesion
    from emasam.prompts import Prompt as Prompt
    from emasam.settings import Settings as Settings
    from emasam.training.finetune import finetune as finetune
    from emasam.training.recipe import Recipe as Recipe

_HOMES = {
    "ArrayVideo": "io.video",
    "EmasamError": "errors",
    "Lesion": "prompts",
    "Listener": "listener",
    "Live": "live.api",
    "Mask": "masks",
    "Outline": "outlines",
    "Prompt": "prompts",
    "Recipe": "training.recipe",
    "Result": "io.result",
    "Settings": "settings",
    "State": "outlines",
    "batch": "cohort.study",
    "compare_result": "evaluation.stored",
    "demo": "evaluation.demo",
    "evaluate": "evaluation.study",
    "export": "io.exports",
    "finetune": "training.finetune",
    "load_model": "model.loading",
    "open_video": "io.readers",
    "read_prompts": "io.prompts_file",
    "track": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emasam' has no attribute {name!r}")
    return getattr(import_module(f"emasam.{_HOMES[name]}"), name)
