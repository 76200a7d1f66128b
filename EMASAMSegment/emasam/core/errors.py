"""The one exception that users are meant to see."""


class EmasamError(Exception):
    """Something the user can put right. The message is one line that names the cause."""
