"""Made-up PLUS recordings and configurations."""

import numpy as np
from scipy.spatial.transform import Rotation

IMAGE_TO_PROBE = np.array([[0, 0.08, 0, 11], [-0.09, 0, 0, 50], [0, 0, 0.08, 0], [0, 0, 0, 1]])


def rigid(seed):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec([seed, 1, 2]).as_matrix(), [seed, 20, -300]])
    return matrix


def text(value):
    return value if isinstance(value, str) else " ".join(f"{number:.9g}" for number in np.ravel(value))


def save_recording(path, frames, each, orientation="MF", kind="BRIGHTNESS"):
    """`each` gives the fields of a frame."""
    fields = {f"Seq_Frame{n:04d}_{name}": text(v) for n in range(len(frames)) for name, v in each(n).items()}
    sizes = " ".join(map(str, frames.shape[::-1]))
    if path.suffix == ".mha":
        fields |= {"UltrasoundImageOrientation": orientation, "UltrasoundImageType": kind}
        header = f"NDims = 3\nDimSize = {sizes}\nElementType = MET_UCHAR\nBinaryData = True\n"
        header += "".join(f"{name} = {value}\n" for name, value in fields.items()) + "ElementDataFile = LOCAL"
    else:
        fields |= {"ultrasound image orientation": orientation, "ultrasound image type": kind}
        header = f"NRRD0004\ndimension: 3\nsizes: {sizes}\ntype: uint8\nencoding: raw\n"
        header += "".join(f"{name}:={value}\n" for name, value in fields.items())
    path.write_bytes(f"{header}\n".encode() + frames.tobytes())
    return path


def save_configuration(path, transforms=(("Image", "Probe", IMAGE_TO_PROBE),), more=""):
    definitions = "".join(f'<Transform From="{a}" To="{b}" Matrix="\n{text(m)}"/>' for a, b, m in transforms)
    definitions = f"<CoordinateDefinitions>{definitions}</CoordinateDefinitions>"
    path.write_text(f"<PlusConfiguration>{definitions}{more}</PlusConfiguration>")
    return path


def tracked(n):
    return {"ProbeToTrackerTransform": rigid(n), "ReferenceToTrackerTransform": rigid(9 + n)}
