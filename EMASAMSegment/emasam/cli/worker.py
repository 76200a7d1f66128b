"""`emasam worker`"""


def worker() -> None:
    """Run the model for the Slicer module, over stdin and stdout."""
    from emasam.worker.server import serve_standard_streams

    serve_standard_streams()
