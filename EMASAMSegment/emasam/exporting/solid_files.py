"""A sweep's lesion as a label volume and as a mesh."""

from pathlib import Path

import nrrd
import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import reading, replacing
from emasam.imaging.solid import Solid

_SIGNATURE = "emasam"
_HEADER_BYTES = 1000


def check_target(path: Path, suffix: str) -> None:
    """Raise unless `path` ends in `suffix`, and is new or ours. The sweep itself may be a .nrrd file."""
    if path.suffix.lower() != suffix:
        raise EmasamError(f"The name {path} must end in {suffix}.")
    if path.exists():
        with reading(path), path.open("rb") as file:
            if _SIGNATURE.encode() not in file.read(_HEADER_BYTES):
                raise EmasamError(
                    f"{path} is there already, and emasam did not write it. Choose another name."
                )


def write_label_volume(solid: Solid, path: Path) -> None:
    """NRRD, with 1 inside the lesion."""
    header = {
        "space": "left-posterior-superior",
        "space directions": solid.ijk_to_space[:3, :3].T,
        "space origin": solid.ijk_to_space[:3, 3],
        "kinds": ["domain"] * 3,
        "content": f"A lesion, from {_SIGNATURE}",
    }
    with replacing(path) as partial, partial.open("wb") as file:
        nrrd.write(file, solid.voxels.astype(np.uint8), header, index_order="C")


def write_mesh(solid: Solid, path: Path) -> None:
    """Binary STL, in millimetres. Slicer takes the coordinate system from its header."""
    vertices, triangles = solid.mesh()
    corners = vertices[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets = np.zeros(len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    facets["normal"], facets["corners"] = normals / np.linalg.norm(normals, axis=1, keepdims=True), corners
    with replacing(path) as partial:
        partial.write_bytes(
            f"{_SIGNATURE} SPACE=LPS".encode().ljust(80)
            + len(facets).to_bytes(4, "little")
            + facets.tobytes()
        )
