"""When two typed names mean one patient or one nodule."""

import unicodedata


def name_key(name: str) -> str:
    """The same however `name` was typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
