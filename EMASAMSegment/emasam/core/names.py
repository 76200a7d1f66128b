"""When two typed names mean one patient or one nodule."""

import unicodedata


def name_key(name: str) -> str:
    """The same however `name` was typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


class Spellings:
    """Each name keeps the way in which it was first typed, so that nothing counts a patient twice."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def unified(self, name: str) -> str:
        return self._first.setdefault(name_key(name), name)
