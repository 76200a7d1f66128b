"""Packages, weights and the worker."""

import qt

from emasam.model import catalog
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import Section
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.tasks import Task
from EMASAMSegmentLib.setup import installer, preferences


class SetupSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__("Set-up", logic, feedback)
        self._packages, self._weights = controls.label(), controls.label()
        self._packages.setObjectName("Packages")
        self._weights.setObjectName("Weights")
        install = self.button(
            "Install…", "Download what is missing. You are asked first.", self._install, self._isMissing
        )
        self.form.addRow("Packages:", controls.row(self._packages, install, stretch=0))
        self.form.addRow("Weights:", self._weights)
        download = self.button("Download", "Fetch the model from huggingface.co.", self._test, self._canRun)
        pick = self.button(
            "Pick file…", "Use weights from disk, such as tuned ones.", self._pick, self.notLive
        )
        self._unpick = self.button(
            "Unpick", "Go back to the released model.", lambda: logic.useWeights(None), self.notLive
        )
        delete = self.button(
            "Delete", "Remove the downloaded models from disk.", self._delete, self._hasDownloads
        )
        self.form.addRow("", controls.row(download, pick, self._unpick, delete))

        self._command = qt.QLineEdit(preferences.workerCommand())
        self._command.setPlaceholderText("Slicer's own Python")
        tip = (
            "Where the model runs: another Python, as in /opt/env/bin/python -m emasam worker, "
            "or another machine, as in ssh gpu-host emasam worker. The frames are sent there."
        )
        self.add(self._command, "Worker command", tip, self.notLive)
        self.on(self._command.editingFinished, self._setCommand)
        test = self.button("Test", "Start the worker and load the model.", self._test, self._canRun)
        self.form.addRow("Worker:", controls.row(self._command, test, stretch=0))
        self._downloaded: list[catalog.Release] = []
        self._isDownloading = self._isInstalling = False
        logic.reporter.downloading.connect(self._onDownload)
        self._survey()
        self.setCollapsed(not self._missing and logic.whyNoModel() is None)

    def enter(self) -> None:
        self._survey()  # the PyTorch extension's own panel may have installed something

    def refresh(self) -> None:
        if self._isDownloading and not self.logic.runner.isBusy:
            self._isDownloading = False
            self._survey()
        super().refresh()
        chosen = self.logic.weightsFile
        self._unpick.setVisible(chosen is not None)
        sizes = ", ".join(f"{release.name} ({release.megabytes} MB)" for release in self._downloaded)
        smallest = catalog.RELEASES["tiny"].megabytes
        absent = (
            "Kept by the worker."
            if preferences.workerCommand()
            else f"Not downloaded ({smallest} MB or more)."
        )
        base = installer.releasedBase(chosen) if chosen and not preferences.workerCommand() else None
        if base and base not in self._downloaded:
            chosen = (
                f"{chosen}\nIt needs the {base.name} model ({base.megabytes} MB), which is not downloaded."
            )
        self._weights.setText(chosen or (f"On disk: {sizes}." if sizes else absent))

    def _survey(self) -> None:
        installer.lookAgain()
        self._missing, self._downloaded = installer.missing(), installer.downloadedReleases()
        self._packages.setText(installer.describe(self._missing) if self._missing else "All installed.")

    def _onDownload(self, *_: int) -> None:
        self._isDownloading = True

    def _isMissing(self) -> str | None:
        if self._isInstalling:  # the dialog can be closed, and pip goes on
            return "Installing has not finished."
        return None if self._missing else "Everything is installed."

    def _hasDownloads(self) -> str | None:
        return self.notLive() if self._downloaded else "No model has been downloaded."

    def _canRun(self) -> str | None:
        if self.logic.runner.isTracking:
            return "Stop tracking first."
        return self.notLive() or installer.whyNoWorker()

    def _install(self) -> None:
        question = "Download and install? Slicer's NumPy, SciPy, VTK and the like keep their versions."
        if controls.confirm(f"{installer.describe(self._missing)} {question}"):
            self._isInstalling = True
            self.feedback.showBusy("Installing takes some minutes. The Python console shows how far it is.")
            try:
                installer.install()
            finally:
                self._isInstalling = False
                self._survey()
            self.feedback.say("Installed. Restart Slicer to free the memory that installing used.")

    def _pick(self) -> None:
        if path := controls.askFile("SAM 2 weights", "Weights (*.safetensors *.pt *.pth)"):
            self.logic.useWeights(path)

    def _delete(self) -> None:
        if controls.confirm("Delete the downloaded models? They can be downloaded again."):
            self.logic.runner.shutDown()
            installer.deleteWeights()
            self._survey()

    def _setCommand(self) -> None:
        self.logic.setWorkerCommand(self._command.property("text"))
        self._survey()

    def _test(self) -> None:
        self.feedback.say("Starting the worker…")
        self.logic.runner.shutDown()
        self.logic.runner.loadModel(self.logic.settings, wait=False).then(self._onTested)

    def _onTested(self, task: Task) -> None:
        self._survey()
        if engine := task.engine:
            self.feedback.say(
                f"The worker is ready: {engine.model} at {engine.size} pixels, on {engine.device}."
            )
