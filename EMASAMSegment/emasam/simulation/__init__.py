"""A simulated thyroid ablation with exact ground truth. It needs only numpy, scipy and pillow."""

from emasam.simulation.clip import SimulatedClip

__all__ = ["SimulatedClip"]
