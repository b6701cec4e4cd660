"""Seeded random shapes, values and layouts, which describe themselves when a test fails.

Every array that a Draw lays out touches a guard page or lies within a few bytes of one.
"""

import math

import ml_dtypes
import numpy as np
from layouts import place

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
REALS = [np.dtype(bool), *INTEGERS, *FLOATS]
NUMBERS = [*REALS, np.dtype("c8"), np.dtype("c16")]
TIMES = [np.dtype("M8[s]"), np.dtype("m8[ns]")]


class Draw:
    def __init__(self, seed, effort):
        self.seed, self.effort = seed, effort
        self.rng = np.random.default_rng(seed)
        self.notes = []

    def trials(self, count):
        """Loop over independent cases, each with a seed and notes of its own."""
        for trial in range(math.ceil(count * self.effort)):
            self.rng = np.random.default_rng([*self.seed, trial])
            self.notes = [f"trial {trial} of --seed={self.seed[0]}"]
            yield trial

    def note(self, **facts):
        self.notes.append(", ".join(f"{name}={value}" for name, value in facts.items()))

    # Numbers and shapes.

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def integer(self, low, high):
        """From low to high, both included."""
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def length(self, most):
        """Log-uniform from 1 to `most`, and often at or beside a power of two."""
        return self._near_edge((most + 1) ** self.rng.random(), most)

    def _near_edge(self, length, most):
        if length > 6 and self.chance(0.35):
            length = 2 ** round(math.log2(length)) + self.integer(-1, 1)
        return max(1, min(int(length), most))

    def shape(self, ndim, most, *, empty=0.03):
        """A shape of up to about `most` elements. Half are large enough to be threaded."""
        if ndim == 0:
            return ()
        total = most ** self.rng.uniform(self.pick(0, 0.8), 1)
        shares = self.rng.dirichlet(np.full(ndim, self.pick(0.4, 1, 6)))
        shape = [self._near_edge(total**share + 0.5, most) for share in shares]
        if self.chance(empty):
            shape[self.integer(0, ndim - 1)] = 0
        return tuple(shape)

    def batches(self, count):
        """Two batch shapes that broadcast to `count` entries or somewhat fewer."""
        if count == 1 and self.chance(0.7):
            return (), ()
        full = (count,)
        while self.chance(0.3) and full[0] > 1:
            part = self.length(full[0])
            full = (full[0] // part, part, *full[1:])
        owners = [self.pick("ab", "ab", "ab", "a", "b") for _ in full]
        shapes = [[n if x in o else 1 for n, o in zip(full, owners, strict=True)] for x in "ab"]
        for shape in shapes:
            while shape and shape[0] == 1 and self.chance(0.7):
                del shape[0]
        return tuple(shapes[0]), tuple(shapes[1])

    # Values.

    def pattern(self, shape):
        """A bool array: empty, sparse, dense, full, in blobs, or changing as it goes."""
        count = math.prod(shape)
        kind = self.pick("random", "random", "blobs", "ramp")
        density = self.pick(0, 0.0002, 0.01, 0.1, 0.5, 0.5, 0.9, 0.998, 1)
        self.note(pattern=kind, density=density)
        if kind == "blobs":
            flips = self.rng.random(count, np.float32) < 1 / self.length(50_000)
            flat = np.logical_xor.accumulate(flips) ^ (density > 0.5)
        elif kind == "ramp":
            flat = self.rng.random(count, np.float32) < np.linspace(density, 1 - density, count)
        else:
            flat = self.rng.random(count, np.float32) < density
        return flat.reshape(shape)

    def noise(self, shape, dtype):
        """Random bytes, as any dtype that holds no pointers."""
        count = math.prod(shape) * dtype.itemsize
        words = self.rng.bit_generator.random_raw(count // 8 + 1)
        return words.view(np.uint8)[:count].view(dtype).reshape(shape)

    def nonzero_where(self, truth, dtype):
        """Values that are nonzero just where `truth` is, by as little as a single bit.

        Floats include -0.0, subnormals, infinities and NaN; bools include bytes above 1.
        """
        parts = 2 if dtype.kind == "c" else 1
        word = np.dtype(f"u{dtype.itemsize // parts}")
        signed = dtype.kind in "fc" or dtype == BFLOAT16
        width = 8 * word.itemsize - signed
        live = truth.reshape(-1, 1)
        if parts == 2:
            live = live & (self.rng.integers(1, 4, live.shape, np.uint8) & np.uint8([1, 2]) != 0)
        words = word.type(1) << (self.noise(live.shape, np.dtype("u1")) % width).astype(word)
        if self.chance(0.3):
            words |= self.noise(live.shape, word)
        words *= live
        if signed:
            words |= self.noise(live.shape, word) << word.type(width)
        return words.view(dtype).reshape(truth.shape)

    def condition(self, shape, dtype, name="a"):
        """An array in a random layout, and a plain bool array of where it is nonzero."""
        truth = self.pattern(self.unbroadcast(shape))
        a = self.view(self.nonzero_where(truth, dtype), name, shape)
        return a, np.broadcast_to(truth, shape).copy()

    # Layouts.

    def unbroadcast(self, shape):
        """Usually `shape`; sometimes with lengths of 1, for `view` to broadcast."""
        if self.chance(0.9):
            return shape
        return tuple(min(n, 1) if self.chance(0.5) else n for n in shape)

    def _strides(self, shape, itemsize):
        axes = list(range(len(shape)))
        if self.chance(0.35):
            swapped = axes[:-2] + axes[:-3:-1]
            axes = self.pick(axes[::-1], swapped, list(self.rng.permutation(axes)))
        irregular = self.pick(0, 0, 0.3)
        strides, step = [0] * len(shape), itemsize
        for axis in reversed(axes):
            if self.chance(irregular):
                step = self.pick(step * 2, step + itemsize * self.integer(1, 5), step + 1)
            strides[axis] = -step if self.chance(irregular) else step
            step *= max(shape[axis], 1)
        return strides

    def _place(self, values, name):
        view, memory = place(
            values,
            self._strides(values.shape, values.itemsize),
            side=self.pick("start", "end"),
            misalign=self.integer(1, 63) if self.chance(0.1) else 0,
        )
        self.notes.append(
            f"{name}: {view.dtype}{list(view.shape)}, strides {view.strides}, "
            f"address {view.ctypes.data % 64} mod 64"
        )
        return view, memory

    def view(self, values, name, shape=None):
        """`values`, read-only, in a random layout and byte order, broadcast to `shape`."""
        if values.dtype.kind in "iufcmM" and self.chance(0.1):
            values = values.byteswap().view(values.dtype.newbyteorder())
        view, _ = self._place(values, name)
        if shape not in (None, view.shape):
            self.notes.append(f"{name} is broadcast to {shape}")
        return np.broadcast_to(view, view.shape if shape is None else shape)

    def out(self, shape, dtype):
        """A writable array of random bytes in a random layout, and the memory around it."""
        return self._place(self.noise(shape, np.dtype(dtype)), "out")
