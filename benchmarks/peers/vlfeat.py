"""VLFeat's C library (Debian's libvlfeat-dev), through ctypes."""

import ctypes
import ctypes.util
from ctypes import POINTER, c_double, c_float, c_int, c_ulonglong, c_void_p

import numpy as np

from bovw._core.schema import Array

_library = ctypes.CDLL(ctypes.util.find_library("vl") or "libvl.so")
_TYPE_FLOAT, _KMEANS_START, _UNNORMALISED = 1, 0, 0


class _DenseFilter(ctypes.Structure):
    """The start of VlDsiftFilter. Its accessors are inline, so the library does not export them."""

    _fields_ = (
        ("size_steps_bounds", c_int * 8),
        ("geometry", c_int * 5),
        ("use_flat_window", c_int),
        ("window_size", c_double),
        ("n_frames", c_int),
        ("descriptor_size", c_int),
        ("frames", POINTER(c_double)),
        ("descriptors", POINTER(c_float)),
    )


_library.vl_dsift_new_basic.restype = POINTER(_DenseFilter)
_library.vl_gmm_new.restype = c_void_p
_library.vl_set_num_threads(1)


def dense_sift(grey: Array, step: int, bin_size: int) -> tuple[Array, Array]:
    """``vl_dsift`` with a flat window: unit descriptors, and the x and y of each."""
    image = np.ascontiguousarray(grey, np.float32)
    handle = _library.vl_dsift_new_basic(image.shape[1], image.shape[0], step, bin_size)
    state = handle.contents
    state.use_flat_window = 1
    _library.vl_dsift_process(handle, c_void_p(image.ctypes.data))
    descriptors = np.ctypeslib.as_array(state.descriptors, (state.n_frames, 128)).copy()
    positions = np.ctypeslib.as_array(state.frames, (state.n_frames, 4))[:, :2].copy()
    _library.vl_dsift_delete(handle)
    return descriptors, positions


def gaussian_mixture(points: Array, count: int, iterations: int) -> list[Array]:
    """``vl_gmm`` from a k-means start, on all cores: its weights, means and variances."""
    points = np.ascontiguousarray(points, np.float32)
    n_points, columns = map(c_ulonglong, points.shape)
    handle = c_void_p(_library.vl_gmm_new(_TYPE_FLOAT, columns, c_ulonglong(count)))
    _library.vl_gmm_set_initialization(handle, _KMEANS_START)
    _library.vl_gmm_set_max_num_iterations(handle, c_ulonglong(iterations))
    _library.vl_set_num_threads(0)
    _library.vl_gmm_cluster(handle, c_void_p(points.ctypes.data), n_points)
    _library.vl_set_num_threads(1)
    found, matrix = [], (count, points.shape[1])
    for name, shape in (("priors", (count,)), ("means", matrix), ("covariances", matrix)):
        getter = getattr(_library, f"vl_gmm_get_{name}")
        getter.restype = POINTER(c_float)
        found.append(np.ctypeslib.as_array(getter(handle), shape).copy())
    _library.vl_gmm_delete(handle)
    return found


def fisher_vector(points: Array, weights: Array, means: Array, variances: Array) -> Array:
    """``vl_fisher_encode``, before any normalisation."""
    arrays = [
        np.ascontiguousarray(array, np.float32) for array in (means, variances, weights, points)
    ]
    vector = np.empty(2 * means.size, np.float32)
    out, means_at, variances_at, weights_at, points_at = (
        c_void_p(a.ctypes.data) for a in (vector, *arrays)
    )
    n_components, columns = map(c_ulonglong, means.shape)
    _library.vl_fisher_encode(
        *(out, _TYPE_FLOAT, means_at, columns, n_components, variances_at, weights_at),
        *(points_at, c_ulonglong(len(points)), _UNNORMALISED),
    )
    return vector
