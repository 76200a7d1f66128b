"""Encoder features of recent frames, so that a correction or a second method need not encode them again."""

import hashlib
from collections import OrderedDict

import numpy as np
from torch import Tensor

from emasam.job import Engine
from emasam.model.encoder import Features
from emasam.model.network import Model


class FeatureCache:
    """Keyed by the pixels themselves, so an edited or replaced frame can never get another's features."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[tuple[Engine, bytes], Features] = OrderedDict()

    def encode(self, model: Model, pixels: Tensor) -> Features:
        key = model.engine, hashlib.sha256(np.ascontiguousarray(pixels.numpy()).data).digest()
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key]
        features = self._entries[key] = model.encode(pixels)
        self._bytes += _size(features)
        while self._bytes > self._max_bytes:
            self._bytes -= _size(self._entries.popitem(last=False)[1])
        return features


def _size(features: Features) -> int:
    return sum(level.nbytes for level in features)
