import zlib

from emasam.core import masks
from emasam.core.job import Job
from emasam.core.plan import LesionPlan
from emasam.core.prompts import Prompt
from emasam.running.api import make_job
from emasam.simulation import SimulatedClip


def test_a_job_has_the_same_digests_where_zlib_packs_differently(monkeypatch):
    """Slicer has zlib-ng, and its worker may not."""
    clip = SimulatedClip(frames=4, width=160, height=128)
    job = make_job(clip, Prompt(0, mask=clip.truth(0)))
    sent, expected, compress = job.to_json(), LesionPlan(job, 1).digest(2), zlib.compress
    monkeypatch.setattr(masks.zlib, "compress", lambda data: compress(data, 1))
    assert LesionPlan(Job.from_json(sent), 1).digest(2) == expected
