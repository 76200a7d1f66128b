"""Encoder features of recent frames, so that a correction or a second method need not encode them again."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from emasam.model.encoder import Features
from emasam.model.network import Model


class FeatureCache:
    """For one encoder. Keyed by the pixels, so an edited or replaced frame never gets another's features."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[bytes, Features] = OrderedDict()

    def encode(self, model: Model, pictures: Sequence[Tensor]) -> list[Features]:
        keys = [hashlib.sha256(np.ascontiguousarray(picture.numpy()).data).digest() for picture in pictures]
        if new := {key: p for key, p in zip(keys, pictures, strict=True) if key not in self._entries}:
            encoded = model.encode(list(new.values()))
            self._entries.update(zip(new, encoded, strict=True))
            self._bytes += sum(map(_size, encoded))
        for key in keys:
            self._entries.move_to_end(key)
        features = [self._entries[key] for key in keys]
        while self._bytes > self._max_bytes:
            self._bytes -= _size(self._entries.popitem(last=False)[1])
        return features


def _size(features: Features) -> int:
    return sum(level.nbytes for level in features)
