"""A result inside the scene: a text node that is saved with it, and refers to its clip and its segments."""

import base64
import binascii
import json
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.store.result import Result
from EMASAMSegmentLib.scene.sequences import addNode, nodesOfClass

_TITLE = "EMASAMSegment.Title"
_RUNS = "EMASAMSegment.Runs"
_SPACING = "EMASAMSegment.ClipSpacing"
_CLIP = "EMASAMSegment.Clip"
_OUTPUT = "EMASAMSegment.Output"


class ResultNode:
    def __init__(self, node: Any) -> None:
        self.node = node

    @classmethod
    def create(cls, clipNode: Any, title: str) -> Self:
        node = addNode("vtkMRMLTextNode", f"{clipNode.GetName()} {title} (EMASAMSegment data)")
        node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
        node.SetAttribute(_TITLE, title)
        node.SetNodeReferenceID(_CLIP, clipNode.GetID())
        return cls(node)

    @classmethod
    def allFor(cls, clipNode: Any) -> list[Self]:
        return [
            cls(node) for node in nodesOfClass("vtkMRMLTextNode") if node.GetNodeReference(_CLIP) is clipNode
        ]

    @property
    def title(self) -> str:
        return self.node.GetAttribute(_TITLE)

    @property
    def output(self) -> Any:
        return self.node.GetNodeReference(_OUTPUT)

    @output.setter
    def output(self, node: Any) -> None:
        if node is not self.output:
            self.node.SetNodeReferenceID(_OUTPUT, node.GetID())

    def noteSpacing(self, info: VideoInfo) -> bool:
        """Keep the clip's pixel sizes, and tell whether they were others when last noted."""
        sides = [
            side
            for scale in info.scales
            for side in (scale.start, *(n for r in scale.regions for n in r.spacing_mm))
        ]
        noted, sides = self.node.GetAttribute(_SPACING), list(info.spacing_mm or sides or (0, 0))
        before = json.loads(noted) if noted else sides
        # Saving a scene rounds its transforms.
        hasChanged = len(before) != len(sides) or not np.allclose(before, sides, rtol=1e-4, atol=0)
        if noted is None or hasChanged:
            self.node.SetAttribute(_SPACING, json.dumps(sides))
        return hasChanged

    def detach(self) -> None:
        """Leave the nodes in the scene, as belonging to no clip."""
        self.node.SetNodeReferenceID(_CLIP, None)

    def write(self, result: Result) -> None:
        self.node.SetText(base64.b64encode(result.to_bytes()).decode())
        if self.output:  # for those who get the segments without this extension
            self.output.SetAttribute(_RUNS, json.dumps([asdict(run) for run in result.runs()]))

    def read(self) -> Result:
        try:
            return Result.from_bytes(base64.b64decode(self.node.GetText()))
        except (binascii.Error, EmasamError) as error:
            raise EmasamError(
                f"{self.node.GetName()} is damaged, or was not saved with the scene."
            ) from error
