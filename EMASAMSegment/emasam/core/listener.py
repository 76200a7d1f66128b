"""How long work tells its caller what is going on."""

import logging


class Listener:
    """Hears what long work is doing. It logs notices and ignores the rest, so subclass it to show more."""

    def notice(self, message: str) -> None:
        """`message` is something that the user should know, though the work goes on."""
        logging.getLogger("emasam").warning("%s", message)

    def download(self, done: int, total: int) -> None:
        """`done` bytes of weights have arrived, out of `total`."""

    def progress(self, done: int, total: int) -> None:
        """`done` frames, clips or steps are finished, out of `total`."""


LOG = Listener()
