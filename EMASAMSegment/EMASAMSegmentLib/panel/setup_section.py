"""Packages, weights and the worker."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import qt
import slicer

from emasam.model import catalog
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.tasks import WorkerTask
from EMASAMSegmentLib.setup import installer, preferences


class SetupSection(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__("Set-up", logic, feedback)
        self._packages, self._weights = controls.label(), controls.label()
        self._packages.setObjectName("Packages")
        self._weights.setObjectName("Weights")
        install = self.button(
            _("Install…"), _("Download what is missing. You are asked first."), self._install, self._isMissing
        )
        self.form.addRow(_("Packages:"), controls.row(self._packages, install, stretch=0))
        self.form.addRow(_("Weights:"), self._weights)
        download = self.button(
            _("Download"), _("Fetch the model from huggingface.co."), self._test, self._canRun
        )
        pick = self.button(
            _("Pick file…"), _("Use weights from disk, such as tuned ones."), self._pick, self.notLive
        )
        self._unpick = self.button(
            _("Unpick"), _("Go back to the default weights."), lambda: logic.useWeights(None), self.notLive
        )
        delete = self.button(
            _("Delete"), _("Remove the downloaded models from disk."), self._delete, self._hasDownloads
        )
        self.form.addRow("", controls.row(download, pick, self._unpick, delete))

        self._command = qt.QLineEdit(preferences.workerCommand())
        self._command.setPlaceholderText(_("Slicer's own Python"))
        tip = (
            "Where the model runs: another Python, as in /opt/env/bin/python -m emasam worker, "
            "or another machine, as in ssh gpu-host emasam worker. The frames are sent there."
        )
        self.add(self._command, "Worker command", tip, self.notLive)
        self.on(self._command.editingFinished, self._setCommand)
        test = self.button(_("Test"), _("Start the worker and load the model."), self._test, self._canRun)
        self.form.addRow(_("Worker:"), controls.row(self._command, test, stretch=0))
        self._downloaded: list[catalog.Release] = []
        self._isDownloading = self._isInstalling = False
        logic.reporter.downloading.connect(self._onDownload)
        self._survey()
        if self._missing or logic.whyNoModel():
            self.reveal()

    def enter(self) -> None:
        self._survey()  # the PyTorch extension's own panel may have installed something

    def refresh(self) -> None:
        if self._isDownloading and not self.logic.runner.isBusy:
            self._isDownloading = False
            self._survey()
        super().refresh()
        self._unpick.setVisible(self.logic.weightsFile is not None)
        self._weights.setText("\n".join(filter(None, [self.logic.weightsFile, self._describeWeights()])))

    def _describeWeights(self) -> str:
        if preferences.workerCommand():
            return _("Kept by the worker.")
        base = installer.releasedBase(catalog.chosen(self.logic.settings))
        if base and base not in self._downloaded:
            return _("It needs the {name} model ({size} MB), which is not downloaded.").format(
                name=base.name, size=base.megabytes
            )
        sizes = ", ".join(f"{release.name} ({release.megabytes} MB)" for release in self._downloaded)
        return _("On disk: {models}.").format(models=sizes) if sizes else ""

    def _survey(self) -> None:
        installer.lookAgain()
        self._missing, self._downloaded = installer.missing(), installer.downloadedReleases()
        self._packages.setText(installer.describe(self._missing) if self._missing else _("All installed."))

    def _onDownload(self, *_progress: int) -> None:
        self._isDownloading = True

    def _isMissing(self) -> str | None:
        if self._isInstalling:  # the dialog can be closed, and pip goes on
            return _("Installing has not finished.")
        return None if self._missing else _("Everything is installed.")

    def _hasDownloads(self) -> str | None:
        return self.notLive() if self._downloaded else _("No model has been downloaded.")

    def _canRun(self) -> str | None:
        if self.logic.runner.isTracking:
            return _("Stop tracking first.")
        return self.notLive() or installer.whyNoWorker()

    def _install(self) -> None:
        if installer.needsPyTorchExtension():
            self._offerPyTorchExtension()
            return
        question = _("Download and install? The packages that Slicer comes with keep their versions.")
        if not controls.confirm(f"{installer.describe(self._missing)} {question}"):
            return
        self._isInstalling = True
        try:
            with _showingPip() as onLine:
                installer.install(onLine)
        finally:
            self._isInstalling = False
            self._survey()
        if "torch" in sys.modules:  # the PyTorch extension imports it
            self.feedback.say(_("Installed. Restart Slicer to free the memory that installing used."))
        else:
            self.feedback.say(_("Installed."))

    def _offerPyTorchExtension(self) -> None:
        steps = _(
            "This takes two steps. First Slicer installs its PyTorch extension, and restarts. "
            "Then come back here, and press Install again."
        )
        if not controls.confirm(steps):
            return
        if installer.installPyTorchExtension():
            self.feedback.say(_("Now restart Slicer, and press Install again."))
        else:
            self.feedback.complain(
                _("Install PyTorch in Extensions Manager, restart Slicer, and press Install again.")
            )

    def _pick(self) -> None:
        if path := controls.askFile("SAM 2 weights", "Weights (*.safetensors *.pt *.pth)"):
            self.logic.useWeights(path)

    def _delete(self) -> None:
        if controls.confirm(_("Delete the downloaded models? They can be downloaded again.")):
            self.logic.runner.shutDown()
            installer.deleteWeights()
            self._survey()

    def _setCommand(self) -> None:
        self.logic.setWorkerCommand(self._command.property("text"))
        self._survey()

    def _test(self) -> None:
        self.feedback.say(_("Starting the worker…"))
        self.logic.runner.shutDown()
        self.logic.runner.loadModel(self.logic.settings, wait=False).then(self._onTested)

    def _onTested(self, task: WorkerTask) -> None:
        self._survey()
        if engine := task.engine:
            self.feedback.say(
                f"The worker is ready: {engine.model} at {engine.size} pixels, on {engine.device}."
            )


@contextmanager
def _showingPip() -> Iterator[Callable[[str], None]]:
    """A dialog that shows each line that it is given."""
    dialog = qt.QDialog(slicer.util.mainWindow())
    dialog.setWindowTitle(_("Installing"))
    dialog.setModal(True)
    dialog.resize(640, 320)
    bar, output = qt.QProgressBar(), qt.QPlainTextEdit()
    bar.setRange(0, 0)
    output.setObjectName("Install output")
    output.setReadOnly(True)
    layout = qt.QVBoxLayout(dialog)
    wait = _("This takes some minutes. Slicer may not answer while PyTorch downloads.")
    for widget in (controls.label(wait), bar, output):
        layout.addWidget(widget)
    dialog.show()
    try:
        yield output.appendPlainText
    finally:
        dialog.hide()
        dialog.deleteLater()
