import json

import pytest
from PIL import Image

import emasam
from emasam import EmasamError, Examination
from emasam.imaging.visits import in_order, read_dates
from support import command
from support.nodules import plane, result_of
from support.tables import table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two planes of a nodule of 30 × 20 × 12 mm, and of the same at half those diameters."""
    folder = tmp_path_factory.mktemp("study")
    for name, size in {"t0": (20, 12), "l0": (30, 12), "t1": (10, 6), "l1": (15, 6)}.items():
        result_of(plane(*size), folder=folder / name)
    return folder


def test_the_table_has_each_nodule_and_visit_with_its_reduction(study, tmp_path):
    (study / "visits.csv").write_text(
        "Result;Patient;Nodule;Date\n"
        "t1;=P1;left $x^;1.9.2025\nt0;=P1;left $x^;2025-03-01\nl0;=p1;Left $x^;01.03.2025\n"
        "l1;=P1;left $x^;2025-09-01\nt1;P2;;2025-04-01\n"
    )
    run = command.emasam("follow-up", study / "visits.csv", "--out", tmp_path, "--json")
    before, after, other = json.loads(run.stdout)
    assert (before["volume_ml"], after["volume_ml"]) == pytest.approx((3.770, 0.471), rel=0.015)
    assert (before["reduction_percent"], after["reduction_percent"]) == pytest.approx((0, 87.5), abs=0.2)
    assert [after[f"diameter_{n}_mm"] for n in "123"] == pytest.approx([15, 10, 6], abs=0.1)
    assert after["months"] == pytest.approx(6, abs=0.1)
    assert (other["nodule"], other["volume_ml"], other["reduction_percent"]) == ("Lesion 1", None, None)
    assert "second plane" in other["notes"]
    assert [row["patient"] for row in table(tmp_path / "follow_up.csv")] == ["'=P1", "'=P1", "P2"]
    with Image.open(tmp_path / "follow_up.png") as plot:
        assert (31, 119, 180) in {color for _, color in plot.convert("RGB").getcolors(10**6)}


def test_a_later_visit_never_stands_in_for_a_first_without_a_volume(study):
    visits = {"gone": "baseline", "t0": "1 month", "l0": "1 month", "t1": "6 months", "l1": "6 months"}
    rows = emasam.follow_up(Examination(study / name, "P1", visit) for name, visit in visits.items())
    assert [row.reduction_percent for row in rows] == [None] * 3
    assert "no such result" in rows[0].notes
    assert "first visit has no volume" in rows[2].notes


def test_a_name_is_the_same_however_it_was_typed_and_a_missing_baseline_is_named(study):
    patients = {"t0": "Zoë A", "l0": "zoe\u0308  a.", "t1": "Zoë A", "l1": "Zoë A"}
    listed = [Examination(study / name, one, f"{int(name[1]) + 1} years") for name, one in patients.items()]
    first, later = emasam.follow_up([*listed, listed[0]])
    assert first.volume_ml == pytest.approx(3.77, rel=0.01)
    assert later.notes == "There is no baseline, so the ratio counts from 1 years."


def test_growth_is_a_negative_reduction(study):
    rows = emasam.follow_up(Examination(study / n, "P1", "BA"[int(n[1])]) for n in ("t1", "l1", "t0", "l0"))
    assert rows[1].reduction_percent == pytest.approx(-700, rel=0.02)


def test_three_clips_of_one_visit_are_not_paired_by_guessing(study):
    (row,) = emasam.follow_up(Examination(study / name, "P1", "baseline") for name in ("t0", "l0", "t1"))
    assert row.volume_ml is None
    assert "3 clips" in row.notes


def test_each_lesion_of_a_result_is_a_nodule(tmp_path):
    folder = result_of(plane(20, 12), plane(9, 5), folder=tmp_path / "two")
    rows = emasam.follow_up([Examination(folder, "P1", "V1"), Examination(folder, "P2", "V1", "2")])
    assert [round(row.diameter_1_mm) for row in rows] == [20, 9, 9]


def test_a_table_of_the_users_is_not_replaced(study):
    table = study / "follow_up.csv"
    table.write_text("result,patient,visit\nt0,P1,baseline\n")
    with pytest.raises(EmasamError, match="not a table that emasam wrote"):
        emasam.follow_up(table, study)
    assert table.read_text().startswith("result")


def test_a_row_without_a_visit_is_named(tmp_path):
    (tmp_path / "visits.csv").write_text("result,patient,visit\nt0,P1,\n")
    with pytest.raises(EmasamError, match="line 2: it needs a visit or date"):
        emasam.follow_up(tmp_path / "visits.csv")


@pytest.mark.parametrize(
    ("visits", "months"),
    [
        (["Pre-ablation", "2 weeks", "M3", "6 months", "1 year"], [0, 0.46, 3, 6, 12]),
        (["20250101", "1 Mar 2025", "2025-07-01 10:30"], [0, 1.94, 5.95]),
        (["02/03/2025", "13/03/2025", "01/04/2025"], [0, 0.36, 0.99]),
        (["1/4/25", "2/3/25", "3/13/25"], [0, 0.99, 2.23]),
        (["V1", "V2", "V10"], [None] * 3),
        (["baseline", "2025-03-01", "2025-09-01"], [None] * 3),
    ],
)
def test_visits_are_put_in_the_order_of_time(visits, months):
    ordered = in_order(visits[::-1], read_dates(visits))
    assert list(ordered) == visits
    assert list(ordered.values()) == pytest.approx(months, abs=0.01)


@pytest.mark.parametrize(
    "visits", [["01/02/2025", "03/04/2025"], ["13/01/2025", "01/13/2025"], ["2025-02-30"]]
)
def test_dates_are_never_guessed(visits):
    with pytest.raises(EmasamError, match=f"{visits[0]}.*2025-03-31"):
        read_dates(visits)
