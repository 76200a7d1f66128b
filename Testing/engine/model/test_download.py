"""Downloads, from a hub of our own on this machine, into an empty cache."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from emasam.model.catalog import RELEASES

CONTENT = bytes(range(256)) * 100_000
SCRIPT = """
from emasam import EmasamError, Listener
from emasam.model import catalog

class Printer(Listener):
    def download(self, done, total):
        print("progress", done, total)

tiny = catalog.RELEASES["tiny"]
try:
    print("size", catalog.download(tiny, Printer()).stat().st_size)
except EmasamError as error:
    print(error)
catalog.delete(tiny)
print("left", catalog.downloaded(tiny))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200 if self.server.has_weights and RELEASES["tiny"].revision in self.path else 404)
        self.send_header("X-Repo-Commit", RELEASES["tiny"].revision)
        self.send_header("ETag", '"weights"')
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)

    def log_message(self, *_):
        pass


@pytest.fixture
def download(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def run(has_weights):
            server.has_weights = has_weights
            place = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
            environment = os.environ | place | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
            return subprocess.check_output(
                [sys.executable, "-c", SCRIPT], env=environment, text=True
            ).splitlines()

        yield run
        server.shutdown()


def test_the_pinned_revision_downloads_with_progress_and_can_be_deleted(download):
    *progress, size, left = download(has_weights=True)
    assert len(progress) > 1
    assert progress[-1] == f"progress {len(CONTENT)} {len(CONTENT)}"
    assert (size, left) == (f"size {len(CONTENT)}", "left None")


def test_unreachable_weights_say_where_to_put_a_copy(download):
    message, _ = download(has_weights=False)
    assert "could not be downloaded" in message
    Path(message.partition("put it in ")[2], "model.safetensors").write_bytes(CONTENT)
    assert download(has_weights=False)[0] == f"size {len(CONTENT)}"
