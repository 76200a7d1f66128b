"""Callbacks for classes that are neither Qt nor VTK objects."""

from collections.abc import Callable


class Signal:
    def __init__(self) -> None:
        self._slots: list[Callable[..., object]] = []

    def connect(self, slot: Callable[..., object]) -> None:
        self._slots.append(slot)

    def disconnect(self, slot: Callable[..., object]) -> None:
        self._slots.remove(slot)

    def emit(self, *values: object) -> None:
        for slot in tuple(self._slots):
            slot(*values)
