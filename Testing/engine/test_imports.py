import re

from support.data import ROOT


def test_the_engine_imports_nothing_of_slicers():
    files = list((ROOT / "EMASAMSegment" / "emasam").rglob("*.py"))
    forbidden = re.compile(r"^\s*(?:import|from) (?:slicer|vtk|qt|ctk|EMASAMSegment\w*)\b", re.MULTILINE)
    assert files
    assert [file.name for file in files if forbidden.search(file.read_text(encoding="utf-8"))] == []
