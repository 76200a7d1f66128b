"""Small clips for the application, and what tests ask about them."""

import av
import numpy as np

from emasam.simulation import SimulatedClip

VIDEO = SimulatedClip(frames=12, width=320, height=240, ablation=False)
VESSEL = (255, 105, 295, 150)


def writeMovie(path, video=VIDEO, frames=None):
    """At 20 frames a second. With more `frames` than the video has, it repeats."""
    pictures = [video.read(frame) for frame in range(len(video))]
    with av.open(path, "w") as file:
        options = {"crf": "12", "preset": "ultrafast", "g": "25"}
        stream = file.add_stream("h264", 20, options, width=video.info.width, height=video.info.height)
        for frame in range(frames or len(video)):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pictures[frame % len(video)], "gray")))
        file.mux(stream.encode())
    return path


def openSample(app):
    """`VIDEO`, as a sequence."""
    app.run(
        """
        from emasam.simulation import SimulatedClip
        from EMASAMSegmentLib.scene import importing, sources
        video = SimulatedClip(frames=12, width=320, height=240, ablation=False)
        logic.open(importing.toSequence(sources.Excerpt(video), "Clip")); None
        """
    )
    app.settle()


def openTracked(app):
    openSample(app)
    app.run("logic.marks.setBox(0, box); logic.track(wait=False); None", box=VIDEO.prompt.box)
    app.finish()


def addOutlines(app, *outlines):
    """As if the model had made them."""
    app.run(
        """
        from emasam.core.job import Answer
        from emasam.editing.editor import ResultChange
        logic.tracking._onChange(ResultChange(frozenset(logic.result.add(Answer(outlines)))))
        """,
        outlines=outlines,
    )
    app.settle()


def prompts(app):
    return app.run("logic.marks.lesion.prompts")


def masks(app, label=1):
    return app.run("[logic.tracking.mask(frame, label) for frame in range(len(logic.clip))]", label=label)


def centre(box):
    return (box[0] + box[2]) // 2, (box[1] + box[3]) // 2


def countColor(app, color, of="slicer.app.layoutManager().sliceWidget('Red').sliceView()"):
    """How many pixels of a widget have the colour #rrggbb."""
    pixels = np.array(app.picture(of).convert("RGB")).astype(int)
    return int((np.abs(pixels - list(bytes.fromhex(color[1:]))).max(axis=2) <= 4).sum())


def useLaptopScreen(app, height=700):
    """What a title bar and a task bar leave of 1366×768."""
    app.run("window = slicer.util.mainWindow(); window.showNormal()")
    app.settle()
    app.run("window.resize(1366, height); window.move(0, 0)", height=height)
    app.waitUntil("(window.width, window.height) == (1366, height)")
    app.settle()


def useTheme(app, theme):
    app.run(
        "slicer.app.settingsDialog().findChild('QComboBox', 'StyleComboBox').setCurrentText(theme)",
        theme=theme,
    )
    app.settle()
