"""How long work tells its caller what is going on."""

import logging


class Listener:
    """Logs notices and ignores the rest. Override what you want to show."""

    def notice(self, message: str) -> None:
        """Something the user should know, though the work goes on."""
        logging.getLogger("emasam").warning("%s", message)

    def download(self, done: int, total: int) -> None:
        """Bytes of weights received."""

    def progress(self, done: int, total: int) -> None:
        """Frames finished."""


LOG = Listener()
