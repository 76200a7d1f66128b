"""What only the Slicer application has. Names and signatures are those of Slicer 5.10 and 5.12."""

import os
import sys
import unittest
from pathlib import Path
from types import ModuleType

import qt
import slicer


class Dialogs:
    """Answers what Slicer would ask the user, and remembers the questions."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.agree = True
        self.questions = []

    def confirmOkCancelDisplay(self, text, windowTitle=None, parent=None):
        self.questions.append(text)
        return self.agree


dialogs = Dialogs()


class ExtensionsManagerModel:
    __slots__ = ("requested",)

    def __init__(self):
        self.requested = []

    def installExtensionFromServer(self, extensionName, restart=True, update=False, /):
        self.requested.append(extensionName)
        return True


class Application:
    __slots__ = ("_extensions", "_logic", "temporaryPath", "views")

    def __init__(self, logic, temporaryPath):
        self._logic = logic
        self._extensions = ExtensionsManagerModel()
        self.views = None
        self.temporaryPath = temporaryPath

    def applicationLogic(self):
        return self._logic

    def extensionsManagerModel(self):
        return self._extensions

    def processEvents(self):
        qt.QCoreApplication.processEvents()

    def layoutManager(self):
        return self.views


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent

    def resourcePath(self, filename):
        return str(Path(self.parent.path).parent / "Resources" / filename)


class ScriptedLoadableModuleWidget:
    def __init__(self, parent=None):
        self.parent = parent
        self.layout = parent.layout()

    def setup(self):
        pass

    def cleanup(self):
        pass


class ScriptedLoadableModuleLogic:
    def __init__(self, parent=None):
        self.moduleName = type(self).__name__.removesuffix("Logic")

    def getParameterNode(self):
        node = slicer.mrmlScene.GetSingletonNode(self.moduleName, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(self.moduleName)
            node = slicer.mrmlScene.AddNode(node)
        return node


class ScriptedLoadableModuleTest(unittest.TestCase):
    def delayDisplay(self, message, requestedDelay=None, msec=None):
        slicer.app.processEvents()


def tr(text):
    return text


def translate(context, text):
    return text


def module(name, *members):
    made = ModuleType(name)
    vars(made).update({member.__name__: member for member in members})
    return made


def install(applicationLogic, temporaryPath):
    slicer.app = Application(applicationLogic, temporaryPath)
    window = qt.QWidget()
    slicer.util.mainWindow = lambda: window
    slicer.util.startupEnvironment = lambda: dict(os.environ)
    slicer.util.confirmOkCancelDisplay = dialogs.confirmOkCancelDisplay
    slicer.util.showStatusMessage = lambda message, duration=0: None
    slicer.modules.sequences.showSequenceBrowser = lambda browser: None
    for made in (
        module("slicer.i18n", tr, translate),
        module(
            "slicer.ScriptedLoadableModule",
            ScriptedLoadableModule,
            ScriptedLoadableModuleWidget,
            ScriptedLoadableModuleLogic,
            ScriptedLoadableModuleTest,
        ),
    ):
        sys.modules[made.__name__] = made
