"""A real slice view that renders without a display and takes mouse events."""

from types import SimpleNamespace

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy

MANAGERS = ("vtkMRMLSegmentationsDisplayableManager2D", "vtkMRMLMarkupsDisplayableManager")


class SliceView:
    def __init__(self, width=640, height=480):
        application = slicer.app.applicationLogic()
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application)
        self.logic.SetMRMLScene(slicer.mrmlScene)
        self.node = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceNode")
        self.node.SetMappedInLayout(True)
        self.logic.SetSliceNode(self.node)
        logics = vtk.vtkCollection()
        logics.AddItem(self.logic)
        application.SetSliceLogics(logics)

        self._mapper = vtk.vtkImageMapper(color_window=255, color_level=127.5)
        self._picture = vtk.vtkActor2D(mapper=self._mapper)
        self._picture.GetProperty().SetDisplayLocationToBackground()
        renderer = vtk.vtkRenderer()
        renderer.GetActiveCamera().ParallelProjectionOn()
        renderer.AddViewProp(self._picture)
        self._window = vtk.vtkRenderWindow(off_screen_rendering=True, size=(width, height), multi_samples=0)
        self._window.AddRenderer(renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._interactor.EnableRenderOff()
        self._interactor.Initialize()
        self.logic.ResizeSliceNode(width, height)

        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(application)
        for manager in MANAGERS:
            factory.RegisterDisplayableManager(manager)
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, renderer)
        self._managers.SetMRMLDisplayableNode(self.node)
        self._style = slicer.vtkMRMLSliceViewInteractorStyle()
        self._style.SetSliceLogic(self.logic)
        self._style.SetDisplayableManagers(self._managers)
        self._style.SetInteractor(self._interactor)

        view = SimpleNamespace(interactor=lambda: self._interactor, renderWindow=lambda: self._window)
        view.devicePixelRatioF = lambda: 1.0
        view.scheduleRender = view.setViewCursor = view.unsetViewCursor = lambda *_: None
        slicer.app.views = SimpleNamespace(sliceWidget=lambda _: SimpleNamespace(sliceView=lambda: view))

    def render(self):
        """What the user sees, as rows of RGB from the top."""
        self.node.Modified()  # the managers put off a loaded scene's nodes until the view next changes
        connection = self.logic.GetImageDataConnection()
        self._mapper.SetInputConnection(connection)
        self._picture.SetVisibility(connection is not None)
        self._window.Render()
        grab = vtk.vtkWindowToImageFilter(input=self._window, read_front_buffer=False, should_rerender=False)
        grab.Update()
        width, height = self._window.GetSize()
        return (
            vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(height, width, 3)[::-1].copy()
        )

    def position(self, ras):
        """Where a point of the world is in the view, counted from the lower left."""
        x, y = (np.linalg.inv(slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())) @ [*ras, 1])[:2]
        return round(x), round(y)

    def hover(self, ras):
        self._send(ras, "MouseMoveEvent")

    def click(self, ras):
        self._send(ras, "MouseMoveEvent", "LeftButtonPressEvent", "LeftButtonReleaseEvent")

    def drag(self, start, end):
        self.render()
        self._send(start, "MouseMoveEvent", "LeftButtonPressEvent")
        self._send(end, "MouseMoveEvent", "LeftButtonReleaseEvent")

    def _send(self, ras, *events):
        self._interactor.SetEventInformation(*self.position(ras), 0, 0, "\0", 0, "")
        for event in events:
            self._interactor.InvokeEvent(event)
