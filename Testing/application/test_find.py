"""Find, in the panel."""

from emasam.io.references.opening import read_mask
from support.data import DATA, needs_data

CLIP = DATA / "ultrasound" / "vtus_0002"


@needs_data
def test_a_proposal_is_no_part_of_the_result_until_it_is_taken(app):
    app.run("logic.resetSettings(); logic.importVideo(path); None", path=str(CLIP / "frames"))
    for key, count in (("shift+y", 0), ("y", 1)):
        app.press("Find")
        app.finish()
        assert "Proposal 1 of" in app.read("Status"), app.read("Message")
        assert app.run("logic.result.tracked_frames()") == []
        app.screenshot("proposal")
        app.key(key)
        assert len(app.run("logic.result.tracked_frames()")) == count
        while app.isVisible("Dismiss"):
            app.press("Dismiss")
    outline = app.run("next(logic.result.outlines())")
    truth = read_mask(CLIP / "masks" / f"{outline.frame:05}.png", None)
    assert 2 * outline.mask.within(truth.box)[truth.pixels].sum() / (outline.mask.area + truth.area) > 0.6
    assert app.isEnabled("Track")


def test_weights_that_cannot_find_say_so(app):
    app.press("Sample")
    app.press("Find")
    app.finish()
    assert "the ultrasound model" in app.read("Message")
    app.screenshot("find")
