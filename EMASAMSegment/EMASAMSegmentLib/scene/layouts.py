"""Layouts that put tables, plots or a surface beside a large picture, and give the user's back."""

from typing import Any

import slicer

_PICTURE = (
    '<view class="vtkMRMLSliceNode" singletontag="Red">'
    '<property name="orientation" action="default">Axial</property>'
    '<property name="viewlabel" action="default">R</property>'
    '<property name="viewcolor" action="default">#F34A33</property></view>'
)
_PLOT = '<view class="vtkMRMLPlotViewNode" singletontag="PlotView1"/>'
_TABLE = '<view class="vtkMRMLTableViewNode" singletontag="TableView1"/>'
_SURFACE = '<view class="vtkMRMLViewNode" singletontag="1"/>'


def _split(direction: str, *parts: tuple[int, str]) -> str:
    items = "".join(f'<item splitSize="{share}">{content}</item>' for share, content in parts)
    return f'<layout type="{direction}" split="true">{items}</layout>'


# Saved scenes name a layout by its number.
_CHARTS, _WITH_SURFACE, _WITH_PLOT = 7461, 7462, 7463
_DESCRIPTIONS = {
    _CHARTS: _split("vertical", (680, _PICTURE), (320, _split("horizontal", (550, _PLOT), (450, _TABLE)))),
    _WITH_PLOT: _split("vertical", (680, _PICTURE), (320, _PLOT)),
    _WITH_SURFACE: _split("horizontal", (600, _PICTURE), (400, _SURFACE)),
}

_usersLayout: list[int] = []


def register() -> None:
    """Before a scene is loaded, since it may have been saved in one of these layouts."""
    if node := _layoutNode():
        for number, description in _DESCRIPTIONS.items():
            if not node.IsLayoutDescription(number):
                node.AddLayoutDescription(number, description)


def showPicture() -> None:
    """The red view alone."""
    if node := _layoutNode():
        _usersLayout.clear()
        node.SetViewArrangement(node.SlicerLayoutOneUpRedSliceView)


def showCharts(table: Any | None, chart: Any) -> None:
    """A plot chart node and perhaps a table node, under the picture."""
    _switchTo(_CHARTS if table else _WITH_PLOT)
    application = slicer.app.applicationLogic()
    if table:
        application.GetSelectionNode().SetActiveTableID(table.GetID())
        application.PropagateTableSelection()
    application.GetSelectionNode().SetActivePlotChartID(chart.GetID())
    application.PropagatePlotChartSelection()


def showSurface() -> None:
    """The 3D view, beside the picture."""
    _switchTo(_WITH_SURFACE)


def layoutNodes() -> list[Any]:
    """To observe: one, or none if Slicer has no window."""
    return list(filter(None, [_layoutNode()]))


def isOwn() -> bool:
    node = _layoutNode()
    return bool(node) and node.GetViewArrangement() in _DESCRIPTIONS


def restore() -> None:
    """Go back to the layout from before ours, unless the user has chosen another since."""
    if isOwn():
        node = _layoutNode()
        node.SetViewArrangement(_usersLayout.pop() if _usersLayout else node.SlicerLayoutOneUpRedSliceView)


def _switchTo(number: int) -> None:
    if node := _layoutNode():
        register()
        if not isOwn():
            _usersLayout[:] = [node.GetViewArrangement()]
        node.SetViewArrangement(number)


def _layoutNode() -> Any:
    """None if Slicer has no window."""
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
