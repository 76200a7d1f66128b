"""The simulated ablation clip, with its reference. It is made on the spot, so nothing is downloaded."""

from emasam.core.job import Answer, Job
from emasam.core.listener import LOG, Listener
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion
from emasam.core.settings import Settings
from emasam.store.result import Result
from EMASAMSegmentLib.scene.importing import toSequence
from EMASAMSegmentLib.scene.sources import Excerpt
from EMASAMSegmentLib.session.workspace import Workspace

NAME = "Simulated ablation"
REFERENCE = "reference"


def load(
    settings: Settings, listener: Listener = LOG, frames: int = 120, width: int = 786, height: int = 531
) -> Workspace:
    from emasam.simulation import SimulatedClip

    clip = SimulatedClip(frames, width, height)
    workspace = Workspace.of(toSequence(Excerpt(clip), NAME, listener), settings, listener)
    reference = Result.create(Job(workspace.clip.info, {1: Lesion(name="Nodule", color="#ffffff")}))
    for frame, mask in clip.reference.items():
        state = State.VISIBLE if mask else State.HIDDEN
        reference.add(Answer((Outline(1, frame, mask, float(bool(mask)), state),)))
    workspace.addRun(REFERENCE, reference)
    return workspace
