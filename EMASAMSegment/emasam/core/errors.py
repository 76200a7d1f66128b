"""The exceptions that users are meant to see."""

from collections.abc import Iterable


class EmasamError(Exception):
    """Something the user can put right. The message is one line that names the cause."""


class SeveralLabelsError(EmasamError):
    """A reference or a mask holds several things, and the user has to say which is the lesion."""

    def __init__(self, message: str, choices: Iterable[object] = ()) -> None:
        super().__init__(message)
        self.choices = [str(choice) for choice in choices]
        """As they would be typed."""
