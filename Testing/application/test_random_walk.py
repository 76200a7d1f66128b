"""Every control, in a seeded random order, between strokes, keys and what else users do in Slicer.

The harness fails the test on a crash, a traceback or an error in Slicer's log.
EMASAM_WALK_SEEDS=2,3,4 takes other walks.
"""

import os
import random

import pytest

from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from support.application import clips
from support.application.user import ON_CLOSING

SEEDS = [int(seed) for seed in os.environ.get("EMASAM_WALK_SEEDS", "1").split(",")]
CHANGE_THIS_COMPUTER = {"Install", "Download", "Delete", "Pick file", "Unpick", "Test", "Worker command"}
OF_A_STUDY = {
    "Study clip",
    "Previous clip",
    "Next clip",
    "Track all",
    "Doubtful first",
    "Accept, next",
    "Close study",
}
KEYS = ("comma", "period", "d", "shift+d", "m", "Escape", "ctrl+z", "ctrl+y", "Delete", *"123456")
CONTROLS = (
    "{c.widget.objectName: c.widget.className() for s in panel().self().panel._sections for c in s.controls}"
)
SMALL_MODEL = "logic.live or logic.setSettings(model='tiny', size=256, device='cpu'); None"
ELSEWHERE = (
    "slicer.util.selectModule('Data'); slicer.util.selectModule(MODULE)",
    "slicer.app.layoutManager().setLayout(3)",
    "slicer.util.saveScene(path); slicer.mrmlScene.Clear(); slicer.util.loadScene(path); None",
)
AGREES = """
from EMASAMSegmentLib.scene.segments import readSegment
frame, segments = logic.clip.frame, logic.tracking.segments.node.GetSegmentation()
grid, labels = logic.clip.grid(frame), logic.marks.lesions
all(readSegment(segments, f"EMASAMSegment_{one}", grid) == logic.tracking.mask(frame, one) for one in labels)
"""


class Walk:
    def __init__(self, app, seed, folder):
        self.app, self.rng, self.folder = app, random.Random(seed), folder

    def prepare(self):
        """A clip with outlines and a reference, so that most controls can be used."""
        app = self.app
        app.run("logic.stopLive(); logic.closeStudy()")
        if not app.run("bool(logic.workspace and logic.workspace.run('reference') and len(logic.clip) == 8)"):
            app.run("logic.loadSample(frames=8, width=320, height=240); None")
        if app.run("not logic.review.timeline.wasTracked and not logic.runner.isBusy"):
            app.run("logic.marks.setBox(0, logic.workspace.run('reference').mask(0, 1).box)")
            app.run("logic.track(wait=False); None")
            app.finish()

    def enable(self, name):
        """Bring about what some controls wait for."""
        app = self.app
        if name in ("Figures", "Worst frame", "Save report", "Hide"):
            app.run("logic.marks.select(1); logic.compare(logic.workspace.run('reference')); None")
        elif name == "Redo":
            app.run("logic.marks.addLesion(); logic.marks.undo()")
        elif name in ("Time axis", "Slices", "Use as a clip"):
            stack = app.run("slicer.util.addVolumeFromArray(np.random.rand(40, 240, 320)).GetName()")
            app.settle()
            app.choose("Clip", f"{stack} (3D volume)")
        elif name in ("Next doubtful", "Previous doubtful"):
            app.run("logic.stop(); logic.marks.replaceAll({}); logic.marks.setBox(0, (9, 9, 90, 90))")
            clips.addOutlines(app, *(Outline(1, frame, Mask(), 0, State.HIDDEN) for frame in (2, 6)))
            app.run("logic.clip.seek(4)")
        elif name in ("Segment", "Use segment"):
            app.run(
                "slicer.mrmlScene.AddNewNodeByClass('vtkMRMLSegmentationNode').GetSegmentation().AddEmptySegment()"
            )
        elif name in OF_A_STUDY and app.run("logic.study is None"):
            (folder := self.folder / "study").mkdir(exist_ok=True)
            for clip in ("a.mp4", "b.mp4", "c.mp4"):
                clips.writeMovie(folder / clip)
            app.run(
                "logic.openStudy(folder); logic.marks.setMask(0, mask)",
                folder=folder,
                mask=clips.VIDEO.truth(0),
            )
        app.settle()

    def use(self, name, kind):
        """False if the control cannot be used now."""
        app, rng = self.app, self.rng
        # Slicer's Data Probe shrinks as the mouse leaves the view, which can move the controls.
        app.screen.send("mousemove", *app.run("place(control('Clip facts'))"))
        app.settle()
        app.reveal(name)
        if not (app.isVisible(name) and app.isEnabled(name)):
            return False
        if kind == "QComboBox":
            if choices := app.choices(name):
                app.choose(name, rng.choice(choices))
        elif kind.endswith("SpinBox"):
            app.press(name, across=0.2)
            app.key(rng.choice(("Up", "Down")), "Tab")
        else:
            app.clickAt(app.run("place(control(name), across)", name=name, across=rng.uniform(0.2, 0.8)))
        self.answerDialogs()
        app.run(SMALL_MODEL)
        app.run("slicer.util.selectModule(MODULE)")
        return True

    def answerDialogs(self):
        while text := self.app.dialog():
            wantsFolder = self.app.run("dialog().inherits('QFileDialog') and dialog().fileMode in (2, 4)")
            if wantsFolder and self.rng.random() < 0.7:
                (folder := self.folder / str(self.rng.random())).mkdir()
                self.app.answerFile(folder)
            else:
                self.app.waitUntil("not dialog() or dialog().isActiveWindow")
                self.app.key("Escape")
            print(f"  answered {text.splitlines()[0]}")

    def meddle(self):
        app, rng = self.app, self.rng
        if (luck := rng.random()) < 0.1:
            app.run(code := rng.choice(ELSEWHERE), path=str(self.folder / "scene.mrb"))
            print(f"  {code}")
        elif luck < 0.4:
            app.key(rng.choice(KEYS))
        elif luck < 0.7 and app.run("logic.picture is not None"):
            app.drag(*((rng.uniform(10, 310), rng.uniform(10, 230)) for _ in range(rng.randint(1, 3))))
        app.settle()


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_crashes_and_the_segments_follow_the_result(app, seed, tmp_path):
    walk = Walk(app, seed, tmp_path)
    kinds = {name: kind for name, kind in app.run(CONTROLS).items() if name not in CHANGE_THIS_COMPUTER}
    unused = list(kinds)
    for isSecondTry in (False, True):
        walk.rng.shuffle(unused)
        for count, name in enumerate(list(unused)):
            print(name)
            if isSecondTry or count % 3 == 0:
                walk.prepare()
            if isSecondTry:
                walk.enable(name)
            if walk.use(name, kinds[name]):
                unused.remove(name)
                walk.meddle()
                assert app.run("logic.workspace is None") or app.run(AGREES)
    print(f"Used {len(kinds) - len(unused)} of {len(kinds)} controls, but not {unused}.")
    assert len(unused) < len(kinds) / 8
    app.expectError(ON_CLOSING)
    app.run("slicer.mrmlScene.Clear()")
    app.settle()
    app.quit()  # the next test must not meet what the walk has ticked and chosen
