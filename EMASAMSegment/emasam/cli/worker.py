"""`emasam worker`"""


def worker() -> None:
    """Run the model for the Slicer module.

    Slicer starts this itself, and talks to it through standard input and output.
    """
    from emasam.worker.server import serve_standard_streams

    serve_standard_streams()
