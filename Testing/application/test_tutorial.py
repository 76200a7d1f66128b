"""The tutorial, with the default settings."""

from support.application import tutorial


def test_the_tutorial(app, laptop, tmp_path):
    app.run("logic.resetSettings()")
    tutorial.follow(app, tmp_path)
