"""One installation of the extension in Slicer: starting it, asking it things, and reading its log."""

import os
import pickle
import re
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from support.data import ROOT
from support.probes import PATIENCE

HERE = Path(__file__).parent

_FRESH = ["--no-splash", "--ignore-slicerrc", "--disable-settings", "--keep-temporary-settings"]
_ENTRY = re.compile(r"^(?=\[(?:DEBUG|INFO|WARNING|ERROR|CRITICAL|FATAL)\]\[)", re.MULTILINE)
_FAULT = re.compile(r"\A\[(ERROR|CRITICAL|FATAL)\]|Traceback \(most recent call last\)")


class SlicerError(AssertionError):
    """Slicer crashed, hung or logged an error, or code that was sent to it raised."""


class SlicerProcess:
    """Settings, extensions, documents and logs all stay in `folder`."""

    def __init__(self, program, folder, screen):
        self._program, self.folder = program, folder
        self._launcher = None
        self.expected = []
        """Patterns of the errors that the test in hand causes on purpose."""
        for name in ("config", "tmp", "Documents"):
            (folder / name).mkdir()
        (folder / "config" / "user-dirs.dirs").write_text(f'XDG_DOCUMENTS_DIR="{folder / "Documents"}"\n')
        (folder / "config" / "pip").symlink_to(Path.home() / ".config" / "pip")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "QT_", "WAYLAND"))}
        self.variables = inherited | {
            "DISPLAY": screen.name,
            "XDG_CONFIG_HOME": str(folder / "config"),
            "XDG_RUNTIME_DIR": str(folder),
            "TMPDIR": str(folder / "tmp"),
            "PYTHONFAULTHANDLER": "1",
        }

    def install(self, *others):
        """Build this checkout's archive, and install it with any other archives."""
        archive = self.folder / "EMASAMSegment.zip"
        build = [sys.executable, ROOT / "Utilities" / "package.py", "--out", archive]
        subprocess.run(build, check=True, capture_output=True)
        script = ["--python-script", HERE / "install.py", archive, *others]
        self._launch("--no-main-window", "--disable-modules", *script)
        if self._launcher.wait(PATIENCE):
            raise SlicerError(f"The archive was not installed.\n{self._lastOutput()}")

    def start(self):
        pipes = []
        for name in ("requests", "replies"):
            (self.folder / name).unlink(missing_ok=True)
            os.mkfifo(self.folder / name)
            pipes.append(Connection(os.open(self.folder / name, os.O_RDWR)))
        self._requests, self._replies = pipes
        paths = (self.folder / "module-paths.txt").read_text(encoding="utf-8").splitlines()
        file = str(HERE / "probe.py")
        probe = f"_probe = {{}}; exec(compile(open({file!r}, 'rb').read(), {file!r}, 'exec'), _probe)"
        self._launch("--python-code", probe, "--additional-module-paths", *paths)
        self.processId, log = self._reply()
        self._log, self._checked, self._began = Path(log), 0, 0
        # What Slicer says of itself as it starts is not ours to answer for.
        if ours := [entry for entry in self._newFaults() if re.search("emasam", entry, re.IGNORECASE)]:
            raise SlicerError("Slicer logged as it started:\n" + "".join(ours))

    @property
    def isRunning(self):
        return self._launcher is not None and self._launcher.poll() is None

    def ask(self, code, values, isAwaited=True):
        self._requests.send((textwrap.dedent(code), pickle.dumps(values), isAwaited))
        value = self._reply()
        self.checkLog()
        return value

    def checkLog(self):
        faults = [one for one in self._newFaults() if not any(re.search(p, one) for p in self.expected)]
        if faults:
            time.sleep(0.5)  # each line of a traceback is an entry
            raise SlicerError("Slicer logged:\n" + "".join([*faults, *self._newFaults()][:60]))

    def log(self):
        """The entries since `beginTest`."""
        return _entries(self._log.read_bytes()[self._began :])

    def beginTest(self):
        self._began = self._checked = self._log.stat().st_size
        self.expected = []

    def awaitExit(self):
        """Fails unless Slicer ends well."""
        code = self._launcher.wait(PATIENCE)
        self.kill()
        if code:
            raise SlicerError(f"Slicer ended with code {code}.\n{self._lastOutput()}")
        self.checkLog()

    def kill(self):
        if self._launcher:
            with suppress(ProcessLookupError):
                os.killpg(self._launcher.pid, signal.SIGKILL)  # the launcher, Slicer and its worker
            self._launcher.wait()
            self._launcher = None

    def _launch(self, *arguments):
        with (self.folder / "output.txt").open("wb") as output:
            self._launcher = subprocess.Popen(
                [self._program, *_FRESH, *arguments],
                cwd=self.folder,
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def _reply(self):
        deadline = time.monotonic() + PATIENCE
        while not self._replies.poll(0.2):
            if not self.isRunning or time.monotonic() > deadline:
                what = "hangs" if self.isRunning else "crashed"
                self.kill()
                raise SlicerError(f"Slicer {what}. Its last output:\n{self._lastOutput()}")
        value, error = self._replies.recv()
        if error:
            raise SlicerError(f"In Slicer:\n{error}")
        return value

    def _newFaults(self):
        with self._log.open("rb") as log:
            log.seek(self._checked)
            new = log.read()
        self._checked += len(new)
        return list(filter(_FAULT.search, _entries(new)))

    def _lastOutput(self):
        return (self.folder / "output.txt").read_text(errors="replace")[-6000:]


def _entries(log):
    return list(filter(None, _ENTRY.split(log.decode(errors="replace"))))
