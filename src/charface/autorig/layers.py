"""The auto-rigging networks' layers in NumPy, and the loader of their weights files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from charface.errors import CharfaceError
from charface.formats.npz import read_arrays
from charface.formats.weights import are_weights

Tensor = Any  # NumPy's array here, and PyTorch's tensor in training
Weights = dict[str, Any]  # a layer's array by its name, or the weights of a submodule
VERSION = 1
SHIPPED = Path(__file__).parent / "trained"


class Layers:
    """A network's named weights, and the operations on them. `TorchLayers` is its PyTorch twin."""

    xp: Any = np

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def submodule(self, name: str) -> Self:
        """Return the layers stored under `name`, such as one transformer block's."""
        return type(self)(self.weights.setdefault(name, {}))

    def compile(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        """Mark a function that is worth compiling in training. Here it stays as it is."""
        return function

    def linear(self, name: str, x: Tensor, width: int, gain: float = 1.0) -> Tensor:
        """Apply the linear layer `name` to the last axis. `gain` scales its initial weights."""
        result = x.reshape(-1, x.shape[-1]) @ self._stored(name, (width, x.shape[-1])).T
        result += self._stored(name + "_bias", (width,))
        return result.reshape(*x.shape[:-1], width)

    def frequencies(self, count: int, per_head: int) -> Tensor:
        """Return the rotary embedding's wave vectors, (3, count)."""
        return self._stored("frequencies", (3, count))

    def _stored(self, name: str, shape: tuple[int, ...]) -> Tensor:
        if getattr(self.weights.get(name), "shape", None) != shape:
            raise CharfaceError(
                f"These weights are another network's: they have no {name!r} of the shape {shape}. "
                "Use the files that `body train` wrote, under the names that it gave them."
            )
        return self.weights[name]

    def float32(self, x: Tensor) -> Tensor:
        """Cast `x` to single precision, where mixed-precision training would have half."""
        return x

    def cast_like(self, x: Tensor, other: Tensor) -> Tensor:
        """Cast `x` to the precision of `other`."""
        return x

    def concatenate(self, *parts: Tensor) -> Tensor:
        """Concatenate along the last axis."""
        return self.xp.concatenate(parts, -1)

    def relu(self, x: Tensor) -> Tensor:
        """Return max(x, 0)."""
        return x.clip(0, np.inf)  # faster than `np.maximum`

    def rms_norm(self, x: Tensor) -> Tensor:
        """Divide by the root mean square over the last axis, with no learned scale."""
        squares = np.einsum("...i,...i->...", x, x)[..., None]
        return x * (1 / np.sqrt(squares / x.shape[-1] + 1e-6))

    def softmax(self, x: Tensor, axis: int) -> Tensor:
        """Return the softmax along `axis`."""
        exponentials = np.exp(np.maximum(x - x.max(axis, keepdims=True), -60))  # denormals are slow
        return exponentials / exponentials.sum(axis, keepdims=True)

    def attention(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Apply scaled dot-product attention to (batch, tokens, heads, width).

        Queries and keys must be normalised, so that no exponential overflows.
        """
        result, query = np.empty_like(value), query * query.shape[3] ** -0.5
        scores = np.empty((query.shape[1], key.shape[1]), query.dtype)
        ones = np.ones(key.shape[1], query.dtype)
        for batch, head in np.ndindex(len(query), query.shape[2]):  # each fits the cache
            np.matmul(query[batch, :, head], key[batch, :, head].T, out=scores)
            np.exp(scores, out=scores)
            result[batch, :, head] = scores @ value[batch, :, head] / (scores @ ones)[:, None]
        return result

    def gather(self, rows: Tensor, indices: Tensor) -> Tensor:
        """Pick `rows`, (batch, n, k), at `indices`, (batch, ...), giving (batch, ..., k)."""
        return np.stack([each[index] for each, index in zip(rows, indices, strict=True)])

    def scatter_mean(self, rows: Tensor, groups: Tensor, count: int) -> Tensor:
        """Average `rows`, (batch, n, k), by `groups`, (batch, n), giving (batch, count, k)."""
        means = []
        for each, group in zip(rows, groups, strict=True):
            weights = (1 / np.bincount(group)[group]).astype("f4")
            means.append(
                csr_array((weights, (group, range(len(group)))), (count, len(group))) @ each
            )
        return np.stack(means)


def flatten_weights(weights: Weights, prefix: str = "") -> dict[str, Tensor]:
    """Return every array by its path, such as block3/mix."""
    flat: dict[str, Tensor] = {}
    for name, value in weights.items():
        if isinstance(value, dict):
            flat |= flatten_weights(value, f"{prefix}{name}/")
        else:
            flat[prefix + name] = value
    return flat


def load_layers(path: Path) -> Layers:
    """Read a weights file that `body train` wrote, as float32."""
    arrays = read_arrays(path)
    if not np.array_equal(arrays.pop("version", 0), VERSION):
        raise CharfaceError(f"{path} is not a network of version {VERSION} from `body train`.")
    if not all(map(are_weights, arrays.values())):
        raise CharfaceError(f"{path} has weights that are not finite numbers. Train it again.")
    with np.errstate(invalid="ignore"):  # signalling NaNs
        halves = np.arange(2**16, dtype="u2").view("f2").astype("f4")  # faster than NumPy's cast
    weights: Weights = {}
    for key, array in arrays.items():
        submodule, _, name = key.rpartition("/")
        owner = weights.setdefault(submodule, {}) if submodule else weights
        owner[name] = halves.take(array.view("u2")) if array.dtype == "f2" else array.astype("f4")
    return Layers(weights)
