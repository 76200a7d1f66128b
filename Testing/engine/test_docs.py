"""The manual's examples run as printed."""

import re
import shlex

import pytest

from emasam import Result
from support.clips import save, simulated
from support.command import emasam
from support.data import ROOT


def examples(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    )


def test_tracking_and_reading_a_result(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(simulated(frames=8, width=320, height=240), tmp_path / "clip")
    for line in "".join(examples("tracking.md", "sh")).splitlines():
        run = emasam(*shlex.split(line)[1:])
        assert run.returncode == 0, run.stderr
    for code in examples("tracking.md", "python") + examples("result-format.md", "python"):
        exec(code, {})
    *_, last_frame, decoded = capsys.readouterr().out.splitlines()
    assert last_frame == "7 hidden 0.0 0"
    area, x, y = (tmp_path / "result" / "frames.csv").read_text().splitlines()[1].split(",")[7:10]
    assert decoded.split() == [x, y, area]


def test_fine_tuning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (1, 2):
        save(simulated(frames=3, seed=seed), tmp_path / "clips" / f"case-0{seed}")
    tuning, tracking = (
        emasam(*shlex.split(line)[1:]) for line in examples("finetuning.md", "sh")[0].splitlines()
    )
    assert (tuning.returncode, tracking.returncode) == (0, 0), tuning.stderr + tracking.stderr
    assert re.search(r"Before +After\nDice +0\.\d+ +0\.\d+", tuning.stdout)
    with Result.open("tuned-result") as result:
        assert [(run.engine.model, run.engine.size) for run in result.runs()] == [
            ("thyroid.safetensors", 288)
        ]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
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
