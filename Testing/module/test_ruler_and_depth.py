"""A ruler's calibration holds only for the frames that have its depth."""

import numpy as np
import pytest

from EMASAMSegmentLib.session import measuring
from support.clips import rectangle
from support.screens import zoomed_screen
from support.slicer_app import scenes


def test_each_depth_takes_a_ruler_of_its_own(logic):
    pictures = [zoomed_screen((1, 1) if n < 4 else (0.5, 0.5), shift=n) for n in range(8)]
    logic.open(scenes.addClip(pictures, ijkToRas=np.eye(4)))
    for frame in (1, 6):
        logic.marks.setMask(frame, rectangle(100, 100, 120, 110))

    logic.clip.seek(1)
    assert measuring.calibrate(logic.tracking, (0, 0), (100, 0), 10) == range(4)
    areas = {row["frame"]: row["area_mm2"] for row in logic.result.rows()}
    assert areas == {1: pytest.approx(2), 6: None}

    logic.clip.seek(6)
    assert measuring.calibrate(logic.tracking, (0, 0), (100, 0), 20) == range(4, 8)
    assert [row["area_mm2"] for row in logic.result.rows()] == pytest.approx([2, 8])
