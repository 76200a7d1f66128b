"""Results filled without a network, for tests of what is stored and not of what is outlined."""

from emasam.core.job import Answer, Job, ModelInfo
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion, Prompt
from emasam.core.settings import Settings
from emasam.core.video import VideoInfo
from emasam.editing.editor import Editor
from emasam.store.result import Result
from support.clips import rectangle

MODEL = ModelInfo("small", "released", 384, "cpu", "bfloat16", "1.0.0")
BOX = (20, 20, 40, 40)


def boxed(frame=0, frames=20, **settings):
    """An editor of a result that has one box and no outline."""
    job = Job(VideoInfo(frames, 100, 80), {1: Lesion([Prompt(frame, box=BOX)])}, Settings(**settings))
    return Editor(Result.create(job))


def answer_all(editor, model=MODEL, box=BOX, hidden=(), frames=None, joined=False):
    """Track, with `box` as each outline, and return the frames that were visited."""
    run = editor.start_run(model, frames, joined)
    for visit in run.visits:
        seen = (Mask(), 0.1, State.HIDDEN) if visit.frame in hidden else (rectangle(*box), 0.9, State.VISIBLE)
        prompted = {label: bool(run.job.lesions[label].prompt_on(visit.frame)) for label in visit.labels}
        run.add(Answer(tuple(Outline(label, visit.frame, *seen, prompted[label]) for label in visit.labels)))
    run.finish()
    return [visit.frame for visit in run.visits]
