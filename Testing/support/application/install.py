"""Runs inside Slicer: installs archives with Extensions Manager's own code, into the working folder."""

import sys
from pathlib import Path

import qt
import slicer

# A downloaded Slicer keeps its list of extensions in its own folder, which the tests must leave alone.
private = qt.QSettings(str(Path("extensions.ini").resolve()), qt.QSettings.IniFormat)
private.setValue("Extensions/InstallPath", str(Path("Extensions ü").resolve()))
private.sync()
manager = slicer.app.extensionsManagerModel()
manager.interactive = manager.autoUpdateCheck = False
manager.extensionsSettingsFilePath = private.fileName()
isInstalled = all(manager.installExtension(archive, False) for archive in sys.argv[1:])
private.sync()
paths = slicer.app.toSlicerHomeAbsolutePaths(private.value("Modules/AdditionalPaths") or [])
Path("module-paths.txt").write_text("\n".join(paths), encoding="utf-8")

settings = qt.QSettings()
settings.setValue("MainWindow/DontShowDisclaimerMessage", qt.QMessageBox.Ok)
settings.setValue("ApplicationUpdate/AutoUpdateCheck", False)
settings.setValue("Modules/HomeModule", "Data")  # Welcome asks a server for updates
settings.sync()
slicer.util.exit(0 if isInstalled else 1)
