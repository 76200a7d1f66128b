"""Tasks for other processes, which can't import a test's own module."""

import os
import time

PATIENCE = 900
"""Seconds. It only ends a test that hangs, and is far beyond what the slowest machine needs."""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return value


def place(station):
    return os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()


def meet_another_process(folder, station):
    (folder / str(os.getpid())).touch()
    wait_for(lambda: len(list(folder.iterdir())) > 1)
    return place(station)


def crash(station):
    os._exit(1)


def divide_by_zero(station):
    return 1 / 0
