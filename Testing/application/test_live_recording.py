"""A recording is written on a thread, which runs in Slicer only while Python does."""

import numpy as np

from emasam import Result, open_video
from support.application import clips
from support.application.clips import VIDEO


def test_a_playing_sequence_is_recorded_whole_with_its_outlines(app, tmp_path):
    clips.openSample(app)
    app.press("pushButton_VcrPlayPause")
    start = "logic.startLive(slicer.util.getNode('vtkMRMLScalarVolumeNode*'), record=folder, maxAge=60); None"
    app.run(start, folder=str(tmp_path))
    app.run("logic.live.mark(box=box)", box=VIDEO.prompt.box)
    app.waitUntil("logic.live.session.status().frames > 60 and bool(logic.live.session.outlines())")
    arrived = app.run("frames = logic.live.session.status().frames; logic.stopLive(); frames")
    with open_video(tmp_path / "recording.mkv") as recorded, Result.load(tmp_path) as result:
        assert len(recorded) == arrived
        assert np.ptp(recorded.read(arrived - 1)) > 100
        assert result.outline(arrived - 1).mask
