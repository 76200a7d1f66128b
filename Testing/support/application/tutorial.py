"""docs/tutorial.md, step by step. Its screenshots are the manual's pictures."""

from PIL import Image

from emasam.core.masks import dice
from emasam.simulation import SimulatedClip
from support.application import clips
from support.application.clips import centre

SAMPLE = SimulatedClip(120, 786, 531)


def picture(app, name):
    app.run("slicer.util.showStatusMessage(''); place(control('Clip')); None")
    shown = app.picture("slicer.util.mainWindow()")
    shown.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2).save(app.screenshotPath(name), optimize=True)


def follow(app, folder):
    app.reveal("Marks")
    app.press("Sample")
    app.drawBox(SAMPLE.truth(0).box)
    assert dice(clips.masks(app)[0], SAMPLE.truth(0)) > 0.85
    picture(app, "box")

    app.press("Track")
    app.finish()
    app.press("Next doubtful")
    assert 30 < app.run("logic.clip.frame") < 60
    app.pick("Hidden stretches", 0)
    app.press("Timeline", across=0.5)
    assert app.run("not logic.result.outline(logic.clip.frame).mask")
    assert clips.countColor(app, "#e6a8ff") > 100
    picture(app, "review")

    clips.useTheme(app, "Dark Slicer")
    app.type("Frame", 20)
    picture(app, "panel-dark")
    clips.useTheme(app, "Slicer")

    app.type("Frame", 110)
    app.press("Include")
    app.click(centre(SAMPLE.truth(110).box))
    app.finish()
    assert app.run("logic.review.timeline.isComplete")
    assert dice(clips.masks(app)[115], SAMPLE.truth(115)) > 0.8
    app.press("Accept clip")

    app.press("Table and plot")
    assert "mm²" in app.read("Size")
    app.press("Compare")
    assert app.run("logic.compare(logic.workspace.run('reference')).comparison.summary.dice") > 0.8
    app.key("Escape")
    picture(app, "compare")

    app.press("Export")
    app.answerFile(folder)
    assert len(list((folder / "masks").glob("*.png"))) == 120
