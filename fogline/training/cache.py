"""Decoded images kept in memory, up to a limit."""

import threading
from collections.abc import Callable, Hashable

import numpy as np


class BoundedCache[Key: Hashable]:
    """Keeps what it loads until it is full, and then evicts nothing.

    Training visits images in a shuffled order, under which eviction gains no hits and costs allocations.
    """

    def __init__(self, load: Callable[[Key], np.ndarray], max_bytes: int):
        self._load, self._room = load, max_bytes
        self._kept: dict[Key, np.ndarray] = {}
        self._lock = threading.Lock()

    def __call__(self, key: Key) -> np.ndarray:
        array = self._kept.get(key)
        if array is None:
            array = self._load(key)
            with self._lock:
                if array.nbytes <= self._room and key not in self._kept:
                    self._room -= array.nbytes
                    self._kept[key] = array
        return array
