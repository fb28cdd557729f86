"""The sizes and the numbers of the sweep's operands."""

from dataclasses import dataclass

import numpy as np

from onnx_cases import rng
from oracle import Array

Trial = tuple[bytes, list[Array]]
"""A model of one operator, and its inputs."""


@dataclass(frozen=True)
class Shapes:
    """An image has `channels`, `height` and `width`; a sequence has `tokens` of `features`."""

    channels: int
    height: int
    width: int
    tokens: int
    features: int

    @property
    def nchw(self) -> tuple[int, ...]:
        return (1, self.channels, self.height, self.width)

    @property
    def nhwc(self) -> tuple[int, ...]:
        return (1, self.height, self.width, self.channels)

    @property
    def sequence(self) -> tuple[int, ...]:
        return (1, self.tokens, self.features)


SIZES = {"small": Shapes(12, 10, 14, 11, 40), "large": Shapes(72, 58, 74, 310, 424)}


def data(dtype: str, *shape: int) -> Array:
    """Positive, and under 1 if it is real, which suits every function."""
    if dtype.startswith("float"):
        return np.asarray(rng.uniform(0.1, 0.9, shape), dtype)
    return np.asarray(rng.integers(*((0, 2) if dtype == "bool" else (1, 99)), shape), dtype)


def boxes(count: int, extent: float) -> Array:
    corners = data("float32", count, 2) * 0.7
    return np.hstack([corners, corners + data("float32", count, 2) * 0.3]) * np.float32(extent)
