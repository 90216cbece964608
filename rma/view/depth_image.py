"""A depth camera's frame, in colours."""

import matplotlib
import numpy as np

_NEAREST = 0.15
_FURTHEST = 1.5


def depth_image(depth: np.ndarray, zoom: int) -> np.ndarray:
    """(rows, columns) metres to RGB, `zoom` times as large. Near is yellow, and a hole is black."""
    far = np.log(np.maximum(depth, _NEAREST) / _NEAREST) / np.log(_FURTHEST / _NEAREST)
    colours = matplotlib.colormaps["viridis_r"](0.85 * np.minimum(far, 1), bytes=True)[..., :3]
    return np.where(depth[..., None] > 0, colours, 0).repeat(zoom, axis=0).repeat(zoom, axis=1)
