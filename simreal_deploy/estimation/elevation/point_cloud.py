"""The points of a sensor_msgs/PointCloud2, or of anything with its fields."""

from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed

_FLOATS = {7: "f4", 8: "f8"}  # PointField's FLOAT32 and FLOAT64
MAX_POINTS = 1 << 22


def cloud_points(cloud: Any) -> Floats:
    """(3, points) m. Those that mean "no return" are left out: NaN, infinite, or all zero."""
    fields = {field.name.lower(): field for field in cloud.fields}
    if not fields.keys() >= set("xyz"):
        raise InputError(f"lacks the fields x, y and z, and has {listed(fields) or 'none'}")
    if any(fields[axis].datatype not in _FLOATS for axis in "xyz"):
        raise InputError("has coordinates that are no floats, so of no known unit; publish m")
    if (count := cloud.height * cloud.width) > MAX_POINTS:
        raise InputError(f"has {count} points, and the limit is {MAX_POINTS}; crop or thin it")
    order = ">" if cloud.is_bigendian else "<"
    # Some publishers leave the row_step of a single row at zero.
    strides = (cloud.row_step or cloud.width * cloud.point_step, cloud.point_step)
    points = np.empty((3, cloud.height, cloud.width))
    for values, axis in zip(points, "xyz" if count else "", strict=False):
        dtype = np.dtype(order + _FLOATS[fields[axis].datatype])
        offset = fields[axis].offset
        try:
            if offset + dtype.itemsize > cloud.point_step:
                raise ValueError(axis)
            with np.errstate(invalid="ignore"):  # a signalling NaN
                values[...] = np.ndarray(values.shape, dtype, cloud.data, offset, strides)
        except (TypeError, ValueError):
            raise InputError(
                "has less data than its sizes and fields say; fix its publisher"
            ) from None
    flat = points.reshape(3, -1)
    return flat[:, np.isfinite(flat).all(axis=0) & flat.any(axis=0)]
