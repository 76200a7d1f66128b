"""Imports run one way."""

import ast

import pytest

from support.data import ROOT

SOURCE = ROOT / "EMASAMSegment"
SLICER = ("slicer", "vtk", "vtkmodules", "qt", "ctk")

# From the top down. A module is in the layer with the longest name that it starts with.
LAYERS = (
    "EMASAMSegment",
    "EMASAMSegmentLib.panel",
    "EMASAMSegmentLib",
    "EMASAMSegmentLib.scene EMASAMSegmentLib.worker",
    "EMASAMSegmentLib.signals EMASAMSegmentLib.preferences",
    "emasam.__init__ emasam.__main__",
    "emasam.cli",
    "emasam.training",
    "emasam.evaluation",
    "emasam.cohort emasam.live emasam.simulation emasam.worker",
    "emasam.api",
    "emasam.io",
    "emasam.tracking",
    "emasam.model",
    "emasam emasam.io.files emasam.io.video emasam.tracking.plan emasam.evaluation.measurements",
)
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def imported_by(file):
    """Also within functions."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [
    (".".join(file.relative_to(SOURCE).with_suffix("").parts), name)
    for file in SOURCE.rglob("*.py")
    for name in imported_by(file)
]


def within(name, packages):
    return max(
        (package for package in packages if f"{name}.".startswith(f"{package}.")), key=len, default=None
    )


def test_a_layer_imports_only_from_itself_and_from_below():
    ours = [(within(user, DEPTH), within(used, DEPTH), user, used) for user, used in IMPORTS]
    assert len(ours) > 1000
    assert [names for own, other, *names in ours if other and DEPTH[other] < DEPTH[own]] == []


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("emasam", SLICER),
        ("EMASAMSegmentLib", ("torch", "sam2", "openvino")),
        ("EMASAMSegmentLib.scene", ("qt", "ctk")),
    ],
)
def test_libraries_stay_on_their_side(package, forbidden):
    assert [
        (user, used) for user, used in IMPORTS if within(user, [package]) and within(used, forbidden)
    ] == []
