"""Doing something in the middle of a run, at the same point however fast the worker is."""

from contextlib import contextmanager

import pytest

from support.slicer_app.user import waitUntil


@contextmanager
def pausedRun(logic, after):
    """Track until `after` frames are in. The worker's further answers arrive together, after the block."""
    worker, held = logic.runner.worker, []
    take = worker._take

    def takeOrHold(reply):
        (take if run.done < after else held.append)(reply)

    with pytest.MonkeyPatch.context() as patch:
        run = logic.track(wait=False)
        patch.setattr(worker, "_take", takeOrHold)
        waitUntil(lambda: run.done >= after and len(held) == len(worker._requests))
        assert run.done < run.total
        processId = worker.processId
        yield run
    if worker.processId == processId:  # or else they were lost with it
        for reply in held:
            take(reply)
