"""Work on several clips at once."""

import threading

from emasam import EmasamError
from emasam.parallel.threads import Threads
from support.notices import Notices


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
