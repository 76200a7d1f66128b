"""How many of the computer's cores a piece of work may keep busy."""

import os
import sys
from contextvars import ContextVar

SHARE_VARIABLE = "OMP_NUM_THREADS"
"""It gives a process its share, to torch and to us alike."""

sharing_threads = ContextVar("sharing_threads", default=1)
"""Among how many threads this one divides the process's share."""


def usable_cores() -> int:
    """Those that this thread may use: fewer than all in a scheduler's job, or beside other clips' work."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    share = os.environ.get(SHARE_VARIABLE, "")
    return max(1, min(allowed, int(share) if share.isdecimal() else allowed) // sharing_threads.get())
