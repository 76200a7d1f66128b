"""A real OpenIGTLink connection on loopback, to a server of the test's own."""

import signal
from contextlib import ExitStack, contextmanager

import pyigtl

from support.probes import PATIENCE


@contextmanager
def own_signal_handlers():
    """pyigtl's server installs its own, and leaves them."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)


def run_example(code, monkeypatch):
    """Run a manual's program that follows a stream, as if the network kept up with any stream."""
    from emasam import Live

    outlines = Live.outlines

    def once_up_to_date(live):
        assert live.wait(PATIENCE)
        return outlines(live)

    monkeypatch.setattr(Live, "outlines", once_up_to_date)
    with own_signal_handlers():
        exec(code, {})


@contextmanager
def connection():
    """Gives a function that sends a picture, and returns the message that arrives."""
    with own_signal_handlers(), ExitStack() as stack:
        server = pyigtl.OpenIGTLinkServer(port=0, local_server=True)
        stack.callback(server.stop)
        client = pyigtl.OpenIGTLinkClient(*server.server_address)
        stack.callback(client.stop)

        def transmit(picture, ijk_to_ras=None):
            message = pyigtl.ImageMessage(picture[None], ijk_to_ras, "ras", device_name="Image")
            server.send_message(message, wait=False)
            received = client.wait_for_message("Image", timeout=PATIENCE)
            assert received is not None
            return received

        yield transmit
