"""Work on several clips at once."""

import threading
from concurrent.futures import CancelledError

import pytest

from emasam import EmasamError
from emasam.core import cores
from emasam.core.threads import Threads
from support.notices import Notices
from support.probes import wait_for


def test_values_keep_their_order_and_the_listener_is_called_only_by_its_own_thread():
    class Watchful(Notices):
        def notice(self, message):
            assert threading.current_thread() is threading.main_thread()
            super().notice(message)

    def work(number):
        if number == 2:
            raise EmasamError("It is bad.")
        threads.notice(f"Saw {number}.")
        return 10 * number

    threads = Threads(listener := Watchful())
    assert threads.each(work, range(4), str) == [(0, 0), (1, 10), (3, 30)]
    assert sorted(listener.heard) == ["2 is left out. It is bad.", "Saw 0.", "Saw 1.", "Saw 3."]


@pytest.mark.parametrize(
    ("share", "alone", "each_of_two"), [("", 12, 6), ("4", 4, 2), ("1", 1, 1), ("99", 12, 6)]
)
def test_work_keeps_to_its_share_of_the_cores(monkeypatch, share, alone, each_of_two):
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 12)
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    found = Threads(Notices()).each(lambda _: cores.usable_cores(), "ab", str)
    assert (cores.usable_cores(), dict(found)) == (alone, {"a": each_of_two, "b": each_of_two})


def test_work_that_is_under_way_ends_when_nobody_waits_for_it():
    threads, begun = Threads(Notices()), threading.Event()

    def endless(_):
        begun.set()
        wait_for(lambda: threads.progress(0, 1))

    with threads.started(endless, [0]) as (future,):
        wait_for(begun.is_set)
    assert isinstance(future.exception(), CancelledError)
