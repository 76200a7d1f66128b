"""The programs for Slicer's Python console in the manual of version 1.0.0 still run."""

import av
import slicer

from emasam.simulation import SimulatedClip
from support.slicer_app.user import waitUntil
from support.version_1 import examples


def test_tracking_a_movie(logic, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slicer.util, "getModuleLogic", {"EMASAMSegment": logic}.get)
    clip = SimulatedClip(frames=42, width=786, height=530, ablation=False)
    with av.open("ablation.mp4", "w") as movie:
        stream = movie.add_stream("mpeg4", 20, width=786, height=530, bit_rate=20_000_000)
        for index in range(len(clip)):
            picture = clip.read(index)
            movie.mux(
                stream.encode(av.VideoFrame.from_ndarray(picture, "gray" if picture.ndim == 2 else "rgb24"))
            )
        movie.mux(stream.encode())
    exec(*examples("slicer", "python"), {"slicer": slicer})
    assert int(capsys.readouterr().out.split()[-1]) > 1000
    assert len(list(tmp_path.glob("results/masks/*.png"))) == 42


def test_following_a_volume(logic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip = SimulatedClip(frames=2, width=786, height=531, ablation=False)
    volume = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    slicer.util.updateVolumeFromArray(volume, clip.read(0)[None])
    names = {"logic": logic, "volumeNode": volume}
    *following, stopping = "".join(examples("live", "")).splitlines()
    exec("\n".join(following), names)
    waitUntil(lambda: names["live"].session.is_up_to_date)
    exec(stopping, names)
    assert logic.result.outline(0).mask.area > 1000
