"""Track a lesion through an ultrasound video. Importing this package imports neither torch nor NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.1.0"

if TYPE_CHECKING:
    from emasam.cli.demonstration import demo as demo
    from emasam.cohort.agreement import agreement as agreement
    from emasam.cohort.exporting import export_study as export_study
    from emasam.cohort.showing import show as show
    from emasam.cohort.study import batch as batch
    from emasam.cohort.worklist import Worklist as Worklist
    from emasam.core.errors import EmasamError as EmasamError
    from emasam.core.listener import Listener as Listener
    from emasam.core.masks import Mask as Mask
    from emasam.core.outlines import Outline as Outline
    from emasam.core.outlines import State as State
    from emasam.core.prompts import Lesion as Lesion
    from emasam.core.prompts import Prompt as Prompt
    from emasam.core.settings import Settings as Settings
    from emasam.core.video import ArrayVideo as ArrayVideo
    from emasam.editing.editor import Editor as Editor
    from emasam.evaluation.stored import compare_result as compare_result
    from emasam.evaluation.study import evaluate as evaluate
    from emasam.exporting.exports import export as export
    from emasam.exporting.follow_up_files import Examination as Examination
    from emasam.exporting.follow_up_files import follow_up as follow_up
    from emasam.exporting.measuring import measure as measure
    from emasam.io.prompts_file import read_prompts as read_prompts
    from emasam.io.readers.opening import open_video as open_video
    from emasam.live.api import Live as Live
    from emasam.model.loading import load_model as load_model
    from emasam.running.api import track as track
    from emasam.store.result import Result as Result
    from emasam.tracking.finding import find as find
    from emasam.training.finetune import finetune as finetune
    from emasam.training.recipe import Recipe as Recipe

# Not lazy_loader: a fresh Slicer lacks it, and the panel must open there before anything is installed.
_HOMES = {
    "ArrayVideo": "core.video",
    "Editor": "editing.editor",
    "EmasamError": "core.errors",
    "Examination": "exporting.follow_up_files",
    "Lesion": "core.prompts",
    "Listener": "core.listener",
    "Live": "live.api",
    "Mask": "core.masks",
    "Outline": "core.outlines",
    "Prompt": "core.prompts",
    "Recipe": "training.recipe",
    "Result": "store.result",
    "Settings": "core.settings",
    "State": "core.outlines",
    "Worklist": "cohort.worklist",
    "agreement": "cohort.agreement",
    "batch": "cohort.study",
    "compare_result": "evaluation.stored",
    "demo": "cli.demonstration",
    "evaluate": "evaluation.study",
    "export": "exporting.exports",
    "export_study": "cohort.exporting",
    "find": "tracking.finding",
    "finetune": "training.finetune",
    "follow_up": "exporting.follow_up_files",
    "load_model": "model.loading",
    "measure": "exporting.measuring",
    "open_video": "io.readers.opening",
    "read_prompts": "io.prompts_file",
    "show": "cohort.showing",
    "track": "running.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emasam' has no attribute {name!r}")
    return getattr(import_module(f"emasam.{_HOMES[name]}"), name)
