"""Tables and plots. Each has a role under its owner, so that doing the work again replaces it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import slicer
import vtk

from EMASAMSegmentLib.scene import layouts
from EMASAMSegmentLib.scene.segments import toRgb
from EMASAMSegmentLib.scene.sequences import addNode, removeNodes
from EMASAMSegmentLib.scene.translation import _

FRAME = "Frame"
_OUT_OF_DATE = " (out of date)"


@dataclass(frozen=True)
class Series:
    name: str
    table: Any
    column: str
    color: str
    isPoints: bool = False
    hasMarkers: bool = False
    """On a line."""
    markerSize: int = 7


def table(owner: Any, role: str, name: str, columns: Mapping[str, Sequence[Any]]) -> Any:
    """A column is text, whole numbers, or numbers with None for those that are undefined."""
    content = vtk.vtkTable()
    for title, values in columns.items():
        kinds = {type(value) for value in values}
        array = (
            vtk.vtkStringArray()
            if str in kinds
            else vtk.vtkIntArray()
            if kinds == {int}
            else vtk.vtkDoubleArray()
        )
        array.SetName(title)
        for value in values:
            array.InsertNextValue(
                math.nan if value is None else round(value, 4) if type(value) is float else value
            )
        content.AddColumn(array)
    node = _node(owner, role, "vtkMRMLTableNode", name)
    node.SetAndObserveTable(content)
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetLocked(True)
    return node


def chart(
    owner: Any, role: str, name: str, yTitle: str, series: Sequence[Series], xColumn: str = FRAME
) -> Any:
    node = _node(owner, role, "vtkMRMLPlotChartNode", name)
    old = [node.GetNthPlotSeriesNode(index) for index in range(node.GetNumberOfPlotSeriesNodes())]
    node.RemoveAllPlotSeriesNodeIDs()
    removeNodes([*old, *findAll(owner, (f"{role}Point{place}" for place in range(len(old))))])
    node.SetXAxisTitle(xColumn)
    node.SetYAxisTitle(yTitle)
    node.SetLegendFontSize(11)
    node.SetAxisTitleFontSize(12)
    node.SetTitleFontSize(14)
    for place, one in enumerate(series):
        plot = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", one.name)
        plot.SetPlotType(plot.PlotTypeScatter)
        plot.SetAndObserveTableNodeID(_plottable(owner, f"{role}Point{place}", one.table).GetID())
        plot.SetXColumnName(xColumn)
        plot.SetYColumnName(one.column)
        plot.SetColor(toRgb(one.color))
        plot.SetLineStyle(plot.LineStyleNone if one.isPoints else plot.LineStyleSolid)
        plot.SetMarkerStyle(
            plot.MarkerStyleCircle if one.isPoints or one.hasMarkers else plot.MarkerStyleNone
        )
        plot.SetMarkerSize(one.markerSize)
        node.AddAndObservePlotSeriesNodeID(plot.GetID())
    return node


def show(tableNode: Any, chartNode: Any) -> None:
    layouts.showCharts(tableNode, chartNode)


def hide(chartNode: Any) -> None:
    """Give the user's layout back, unless another chart has taken this one's place."""
    shown = slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID()
    if chartNode is not None and chartNode.GetID() == shown:
        layouts.restore()


def markOutOfDate(nodes: Iterable[Any], isOutOfDate: bool = True) -> None:
    """Say it in their names, above a plot, and at the head of a table."""
    for node in nodes:
        node.SetName(node.GetName().removesuffix(_OUT_OF_DATE) + _OUT_OF_DATE * isOutOfDate)
        if node.IsA("vtkMRMLPlotChartNode"):
            node.SetTitle(_("Out of date") if isOutOfDate else "")
        elif node.GetNumberOfColumns():
            first = node.GetColumnName(0)
            node.SetColumnTitle(first, first + _OUT_OF_DATE if isOutOfDate else "")


def findAll(owner: Any, roles: Iterable[str]) -> list[Any]:
    """Those of the tables and charts with these roles that exist."""
    return [node for role in roles if (node := find(owner, role)) is not None]


def find(owner: Any, role: str) -> Any:
    """The table or chart with that role, or None."""
    return owner.GetNodeReference(f"EMASAMSegment.{role}")


def ownedBy(owner: Any) -> list[Any]:
    """All its tables and charts, and their series, to be removed with it."""
    roles = (owner.GetNthNodeReferenceRole(index) for index in range(owner.GetNumberOfNodeReferenceRoles()))
    nodes = [node for role in roles if (node := owner.GetNodeReference(role)) is not None]
    made = [node for node in nodes if node.IsA("vtkMRMLPlotChartNode")]
    series = [one.GetNthPlotSeriesNode(n) for one in made for n in range(one.GetNumberOfPlotSeriesNodes())]
    return [*made, *series, *(node for node in nodes if node.IsA("vtkMRMLTableNode"))]


def _plottable(owner: Any, role: str, tableNode: Any) -> Any:
    """VTK logs an error for each drawing of a series of one point, so that point is plotted twice."""
    if tableNode.GetNumberOfRows() != 1:
        return tableNode
    content = vtk.vtkTable()
    content.DeepCopy(tableNode.GetTable())
    content.InsertNextRow(tableNode.GetTable().GetRow(0))
    node = _node(owner, role, "vtkMRMLTableNode", f"{tableNode.GetName()} plotted")
    node.SetHideFromEditors(True)
    node.SetAndObserveTable(content)
    return node


def _node(owner: Any, role: str, className: str, name: str) -> Any:
    if find(owner, role) is None:
        owner.SetNodeReferenceID(f"EMASAMSegment.{role}", addNode(className, name).GetID())
    node = find(owner, role)
    node.SetName(name)
    return node
