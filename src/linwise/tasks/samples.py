"""Inputs to check and time candidates on."""

import numpy as np

from linwise.core.problem import Array
from linwise.tasks.base import Random
from linwise.tasks.blocks import Block
from linwise.tasks.matrices import diagonal, real_dtype


def noise(block: Block, random: Random) -> Array:
    """Entries spread over (-1/2, 1/2)."""
    parts = 2 if block.dtype.kind == "c" else 1
    values: Array = random.random(parts * block.size, real_dtype(block.dtype))
    values -= 0.5
    return values.view(block.dtype).reshape(block.shape)


def with_real_diagonal(block: Block, random: Random) -> Array:
    """Either triangle stands for a Hermitian matrix."""
    values = noise(block, random)
    diagonal(values)[...] = diagonal(values).real
    return values


def dominant(block: Block, random: Random) -> Array:
    """A diagonal near 1 that outweighs the rest, so every triangle and mirror image is benign."""
    values = noise(block, random)
    values /= max(block.shape[-2:])
    side = min(block.shape[-2:])
    corner = diagonal(values[..., :side, :side])
    corner[...] = corner.real + 1.25
    return values


def shuffled_dominant(block: Block, random: Random) -> Array:
    """Well conditioned, but in need of pivoting."""
    order = random.random(block.shape[:-1]).argsort()
    return dominant(block, random)[*np.indices(order.shape, sparse=True)[:-1], order]
