"""The examples in docs/exporting.md run as printed."""

import numpy as np

from emasam.io.readers.opening import open_video
from support.clip_files import noise, result_of, save_images
from support.clips import rectangle
from support.command import emasam
from support.manual import commands, examples


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "result").mkdir()
    with open_video(save_images(tmp_path / "clip" / "frames", noise(6))) as video:
        result_of(video, {1: dict.fromkeys(range(6), rectangle(5, 5, 20, 20))}).save("result/result.emasam")
    for words in commands(*examples("exporting.md", "sh")):
        run = emasam(*words[1:])
        assert run.returncode == 0, run.stderr
    exec(examples("exporting.md", "python")[0], names := {})
    assert np.count_nonzero(names["masks"]) == sum(row["area_px"] for row in names["rows"]) == 6 * 225
    made = ("Dataset501_Thyroid/labelsTr", "for-yolo/labels/train", "for-coco/images/train")
    assert [len(list((tmp_path / folder).iterdir())) for folder in made] == [6, 2, 6]
