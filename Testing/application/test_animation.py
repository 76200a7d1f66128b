"""The README's animation: a box, Track, and the outline through the bubbles. It leaves the waits out."""

import numpy as np
from PIL import Image, ImageDraw

from emasam.simulation import SimulatedClip
from support.application import clips

SAMPLE = SimulatedClip(120, 786, 531)
POINTER = np.array([(0, 0), (0, 22), (5, 17), (9, 26), (13, 24), (9, 16), (16, 16)])
WIDTH = 960


class Film:
    def __init__(self, app):
        self._app, self._pictures, self._milliseconds = app, [], []
        self._bounds = app.run("(*bounds(window)[:3], bounds(window.statusBar())[1])")
        self._mouse = np.array([900, 250])

    def shoot(self, milliseconds):
        picture = self._app.screen.picture()  # which has no mouse pointer
        ImageDraw.Draw(picture).polygon((POINTER + self._mouse).ravel().tolist(), "white", "black")
        picture = picture.crop(self._bounds)
        picture.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
        self._pictures.append(picture)
        self._milliseconds.append(milliseconds)

    def glide(self, place, steps):
        for passed in np.linspace(self._mouse, place, steps + 1)[1:].round().astype(int):
            self._mouse = passed
            self._app.screen.send("mousemove", *self._mouse)
            self._app.settle()
            self.shoot(70)

    def save(self, path):
        first, *others = self._pictures
        first.save(
            path, save_all=True, append_images=others, duration=self._milliseconds, quality=50, method=6
        )


def test_the_animation(app, laptop):
    app.run("logic.resetSettings()")
    app.reveal("Marks")
    app.press("Sample")
    app.hover((500, 100))
    app.finish()
    app.run("place(control('Clip')); None")
    film, box = Film(app), SAMPLE.truth(0).box
    film.shoot(800)
    film.glide(app.placeOf(np.subtract(box[:2], 4)), 5)
    app.screen.send("mousedown", 1)
    film.glide(app.placeOf(np.add(box[2:], 4)), 7)
    app.screen.send("mouseup", 1)
    app.finish()
    film.shoot(1000)

    film.glide(app.run("place(control('Track'))"), 6)
    app.press("Track", settles=False)
    app.waitUntil("logic.runner.run is not None")
    for done in range(15, len(SAMPLE), 20):
        app.waitUntil("logic.runner.run.done >= done", done=done)
        film.shoot(250)
    app.finish()
    film.glide(app.run("place(control('Status'), 0.9)"), 3)
    expected = []
    for frame in range(0, len(SAMPLE), 3):
        app.run("logic.review.goTo(frame)", frame=frame)
        expected.append(clips.countColor(app, "#e6a8ff") > 100)
        film.shoot(1200 if frame == 66 else 130)
    film.save(path := app.screenshotPath("tracking").with_suffix(".webp"))
    assert (expected[0], expected[22], expected[-1]) == (False, True, False)
    assert path.stat().st_size < 1_500_000
