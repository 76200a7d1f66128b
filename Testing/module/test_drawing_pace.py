"""How often the view follows a run, on clocks that the test sets."""

from types import SimpleNamespace

import pytest

from EMASAMSegmentLib.session.drawing_pace import DrawingPace


@pytest.mark.parametrize(
    ("cores", "cpuSeconds", "wait"), [(2, 0, 1 / 30), (2, 0.02, 0.2), (16, 0.2, 0.25), (2, 0.5, 1)]
)
def test_drawing_takes_a_twentieth_of_the_cores_between_one_and_thirty_times_a_second(
    cores, cpuSeconds, wait
):
    now = SimpleNamespace(wall=0.0, cpu=50.0)
    pace = DrawingPace(lambda: now.wall, lambda: now.cpu, cores)
    assert pace.takeTurn()
    for _ in range(2):
        now.cpu += cpuSeconds
        now.wall += wait * 0.99
        assert not pace.takeTurn()
        now.wall += wait * 0.02
        assert pace.takeTurn()
