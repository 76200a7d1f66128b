"""Ten mixed clips become an accepted nnU-Net set and a report on two readers, with each action counted."""

import json
from collections import Counter

from emasam import Worklist
from support.clip_files import save_images
from support.mixed_study import FRAMES, HEIGHT, WIDTH, write_study


def test_a_study_takes_three_actions_for_each_clip(app, tmp_path):
    videos, actions = write_study(tmp_path / "clips"), Counter()
    for name, video in videos.items():
        save_images(
            tmp_path / "reader-b" / name, [video.truth(n).to_array(HEIGHT, WIDTH) for n in range(FRAMES)]
        )
    dataset, report = tmp_path / "Dataset501_Thyroid", tmp_path / "report"
    dataset.mkdir()
    report.mkdir()

    def do(action, *arguments, **options):
        actions[action.__name__] += 1
        action(*arguments, **options)

    do(app.press, "Open study")
    do(app.press, "Study folder", settles=False)
    do(app.answerFile, tmp_path / "clips")
    app.waitUntil("logic.study is not None and logic.study.isOnShow")
    for number in range(len(videos)):
        if number:
            do(app.key, "ctrl+Next")
        assert app.get("Box", "checked")
        do(app.drawBox, videos[app.run("logic.study.name")].prompt.box)
    do(app.press, "Track all")
    app.waitUntil("not logic.study.isTrackingAll")
    for _ in videos:
        do(app.key, "shift+a")
    results = Worklist.open(tmp_path / "clips" / "emasam-results").items
    assert {item.name: item.status for item in results} == dict.fromkeys(videos, "accepted")

    do(app.reveal, "Export for training")
    do(app.press, "Export for training")
    do(app.choose, "Training format", "nnU-Net v2")
    do(app.press, "Training go")
    do(app.answerFile, dataset)
    app.waitUntil((dataset / "splits_final.json").exists)
    app.finish()
    do(app.reveal, "Two readers")
    do(app.press, "Two readers", settles=False)
    do(app.answerFile, tmp_path / "reader-b")
    do(app.answerFile, report)
    app.waitUntil("'agreement.html' in control('Message').text")
    app.screenshot("two readers")
    app.run("logic.closeStudy()")

    assert json.loads((dataset / "dataset.json").read_text())["numTraining"] == len(videos) * FRAMES
    found = json.loads((report / "agreement.json").read_text())
    assert (found["lesions"], found["patients"], found["skipped"]) == (10, 8, {})
    assert found["dice"]["value"] > 0.8
    assert actions.total() == 3 * len(videos) + 12
