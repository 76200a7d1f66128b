"""A Slicer without its application: real MRML, module logics and Qt, and stand-ins for the little else.

`start()` must run before the module is imported.
"""

import os
import sys
import tempfile
from functools import cache
from types import SimpleNamespace

LOGICS = {
    "Colors": "vtkMRMLColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
}


@cache
def start():
    """Make `slicer`, `qt` and the others importable as they are inside Slicer."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from support.slicer_app import binding

    sys.modules["qt"] = qt = binding.qt
    home = tempfile.TemporaryDirectory(prefix="slicer-")
    qt.QCoreApplication.setOrganizationName("EMASAMSegment tests")
    qt.QSettings.setDefaultFormat(qt.QSettings.IniFormat)
    qt.QSettings.setPath(qt.QSettings.IniFormat, qt.QSettings.UserScope, home.name)

    from support.slicer_app import stand_ins

    stand_ins.install(_applicationLogic(home.name), home.name)
    return home


def _applicationLogic(cacheFolder):
    import slicer

    slicer.mrmlScene = scene = slicer.vtkMRMLScene()
    dataManager, cacheManager = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
    cacheManager.SetRemoteCacheDirectory(cacheFolder)
    dataManager.SetCacheManager(cacheManager)
    scene.SetDataIOManager(dataManager)
    scene.SetCacheManager(cacheManager)
    scene.AddNewNodeByClass("vtkMRMLCrosshairNode")
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)

    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetTemporaryPath(cacheFolder)
    layouts = slicer.vtkMRMLLayoutLogic()
    layouts.SetMRMLScene(scene)
    slicer.modules = SimpleNamespace()
    for name, className in LOGICS.items():
        logic = getattr(slicer, className)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    slicer.modules.colors.logic().AddDefaultColorNodes()
    return application
