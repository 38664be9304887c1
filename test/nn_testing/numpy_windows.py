"""NumPy models of the sliding-window ops. Images are N, spatial axes, C."""

import itertools
import math
from dataclasses import dataclass

import numpy as np


def reorder(array, order, result_order):
    return array.transpose([order.index(axis) for axis in result_order])


@dataclass
class Window:
    kernel: list
    strides: list | None = None
    dilations: list | None = None
    pads_begin: list | None = None
    pads_end: list | None = None

    def __post_init__(self):
        #: The op's attributes, without the kernel.
        given = [(key, value) for key, value in vars(self).items() if value and key != "kernel"]
        self.text = " ".join(f"{key} = {value}" for key, value in given)
        ones, zeros = [1] * len(self.kernel), [0] * len(self.kernel)
        self.s, self.d = np.array(self.strides or ones), np.array(self.dilations or ones)
        self.begin, self.end = np.array(self.pads_begin or zeros), np.array(self.pads_end or zeros)
        self.span = (np.array(self.kernel) - 1) * self.d + 1

    def count(self, size, rounding="floor"):
        room = (size + self.begin + self.end - self.span) / self.s
        count = (np.floor(room) if rounding == "floor" else np.ceil(room)).astype(int) + 1
        if rounding == "ceil":
            count -= (count - 1) * self.s >= size + self.begin
        return count

    def cover(self, count):
        return (np.array(count) - 1) * self.s + self.span - self.begin - self.end

    def taps(self, count):
        """For each tap, the cells of the padded image that it reads in all windows."""
        for tap in itertools.product(*map(range, self.kernel)):
            starts = tap * self.d
            yield (slice(None), *map(slice, starts, starts + (count - 1) * self.s + 1, self.s))

    def gather(self, x, padding=0, overhang=0, rounding="floor"):
        """Returns N, spatial axes, tap, C."""
        count = self.count(np.array(x.shape[1:-1]), rounding)
        pads = [(0, 0), *zip(self.begin, self.end, strict=True), (0, 0)]
        x = np.pad(x, pads, constant_values=padding)
        x = np.pad(x, [(0, 0), *((0, s) for s in self.s), (0, 0)], constant_values=overhang)
        return np.stack([x[cells] for cells in self.taps(count)], axis=-2)

    def scatter(self, columns, size):
        """The adjoint of `gather`."""
        count = np.array(columns.shape[1:-2])
        padded = size + self.begin + self.end
        image = np.zeros([len(columns), *padded, columns.shape[-1]], columns.dtype)
        for tap, cells in enumerate(self.taps(count)):
            image[cells] += columns[..., tap, :]
        return image[(slice(None), *map(slice, self.begin, self.begin + size))]


def im2col(x, window):
    columns = window.gather(x)
    return columns.reshape(*columns.shape[:-2], -1)


def conv(x, w, window, groups=1):
    """`w` is spatial axes, C, N."""
    w = w.reshape(-1, *w.shape[-2:]).astype(np.float64)
    columns = window.gather(x.astype(np.float64))
    parts = zip(np.split(columns, groups, -1), np.split(w, groups, -1), strict=True)
    return np.concatenate([np.tensordot(a, b, 2) for a, b in parts], -1).astype(x.dtype)


def deconv(x, w, window, groups=1, output_padding=0):
    w = w.reshape(-1, *w.shape[-2:]).astype(np.float64)
    parts = zip(np.split(x.astype(np.float64), groups, -1), np.split(w, groups, 1), strict=True)
    columns = np.concatenate([np.einsum("...c,kcf->...kf", a, b) for a, b in parts], -1)
    return window.scatter(columns, window.cover(x.shape[1:-1]) + output_padding).astype(x.dtype)


def max_pool(x, window, rounding="floor"):
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    return window.gather(x, lowest, lowest, rounding).max(-2)


def average_pool(x, window, rounding="floor", divisor="real"):
    cells = window.gather(np.ones(x.shape), divisor != "real", divisor == "window", rounding)
    sums = window.gather(x.astype(np.float64), rounding=rounding).sum(-2)
    return (sums / cells.sum(-2)).astype(x.dtype)


def unpool(x, window):
    columns = np.repeat(x[..., None, :], math.prod(window.kernel), -2)
    return window.scatter(columns, window.cover(x.shape[1:-1]))
