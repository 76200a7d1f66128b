"""The manual's examples run as printed."""

import re

import pytest

from emasam import Result
from emasam.cli import app
from support.clips import save, simulated
from support.command import emasam
from support.data import ROOT
from support.manual import commands, examples


def test_a_newcomers_way_from_the_demo_to_a_corrected_and_scored_result(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = (
        *examples("tracking.md", "sh"),
        *examples("correcting.md", "sh"),
        examples("evaluation.md", "sh")[0],
    )
    for program, *words in commands(*blocks):
        assert not (monkeypatch.chdir(*words) if program == "cd" else app(words, standalone_mode=False)), (
            words
        )
    assert float(re.search(r"^Dice +(\S+)", capsys.readouterr().out, re.MULTILINE)[1]) > 0.9
    with Result.open("result") as result:
        assert [prompt.frames for prompt in result.job.lesions[1].prompts] == [range(1), range(44, 60)]
        assert (result.accepted_frames(), result.job.video.spacing_mm) == ([*range(20)], (0.064, 0.064))
        first = result.outline(0).mask

    names = {"__name__": "a notebook, in which the study at the end is not run"}
    for code in examples("python.md", "python") + examples("result-format.md", "python"):
        exec(code, names)
    *_, corrected, decoded = capsys.readouterr().out.splitlines()
    assert (names["masks"].shape, corrected) == ((90, 531, 786), "20 Nodule")
    assert decoded == f"{first.x} {first.y} {first.area}"


def test_fine_tuning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2):
        save(simulated(frames=3, seed=seed), tmp_path / "clips" / f"case-0{seed}")
    tuning, tracking = (emasam(*words[1:]) for words in commands(examples("finetuning.md", "sh")[0]))
    assert (tuning.returncode, tracking.returncode) == (0, 0), tuning.stderr + tracking.stderr
    assert re.search(r"Before +After\nDice +0\.\d+ +0\.\d+", tuning.stdout)
    with Result.open("tuned-result") as result:
        assert [(run.engine.model, run.engine.size) for run in result.runs()] == [
            ("thyroid.safetensors", 288)
        ]


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert section in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
