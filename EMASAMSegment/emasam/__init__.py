"""Track a lesion through an ultrasound video. Importing this package does not import torch."""

__version__ = "0.1.0"
