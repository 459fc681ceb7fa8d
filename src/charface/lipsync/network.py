"""The lip sync network, in NumPy: a temporal convolutional network from audio to articulation.

A causal network gives a row for every 20 ms of sound, of the moment `LOOK_AHEAD` before that
sound's end. Offline, a second pass runs backward over its hidden states, and so knows what follows.
"""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from charface.audio.blocks import RATE
from charface.formats.weights import Arrays, load_weights
from charface.geometry.arrays import Float32Array
from charface.geometry.falloff import smoothstep
from charface.lipsync import features
from charface.lipsync.articulation import FIELDS, ROW_RATE, Articulation

SHIPPED = Path(__file__).with_name("trained") / "weights.npz"
WEIGHTS_VERSION = 1
DELAY_ROWS = 3  # row number k of the network's output shows the moment (k - 3) / ROW_RATE
LOOK_AHEAD = (DELAY_ROWS + 1) / ROW_RATE  # seconds, with the analysis window
ROW_SAMPLES = RATE // ROW_RATE

PATCH_ROWS, PATCH_BANDS, BAND_STRIDE = 3, 8, 2  # the first layer's filters slide over the bands
TAPS = 3  # of each convolution in time
CAUSAL_DILATIONS = 1, 2, 4, 8, 16, 1  # so it hears the last 1.3 s
SECOND_PASS_DILATIONS = 1, 2, 5, 12  # and offline, the next 0.8 s too
NORM_EPSILON = 1e-5
# Two curves, of which narrowing is rounding less spread, and then four logits.
OUTPUTS = "opening", "narrowing", "speech", "closure", "labiodental", "sibilant"

_OVERLAP = features.overlap(RATE)
_CHUNK_SAMPLES = 500 * ROW_SAMPLES  # heard at a time, to bound memory
_SPEECH_GATE = 0.55, 0.9  # the probabilities at which the mouth starts to move, and moves in full

Samples = NDArray[np.int16] | NDArray[np.floating[Any]]  # mono at RATE; floats have full scale 1


class StreamState(NamedTuple):
    """All that the causal network remembers. `step` never changes one."""

    rows: int  # how many it has given
    samples: Float32Array  # those that the next window needs
    peak: float  # the recent peak level, in bels
    history: tuple[Float32Array, ...]  # the last rows of features, and of each block's input


class LipSyncNetwork:
    """Both passes of the network, with their weights."""

    def __init__(self, arrays: dict[str, Any], sha256: str = "") -> None:
        """`sha256` is of the file that held the arrays, if any."""
        self.sha256 = sha256
        self._weights = {name: np.array(each.T, "f4", order="C") for name, each in arrays.items()}
        self._width = len(self._weights["embedding.bias"])

    def start(self) -> StreamState:
        """The state before any sound."""
        history = np.zeros((PATCH_ROWS - 1, features.FEATURES), "f4")
        blocks = map(self._no_history, CAUSAL_DILATIONS)
        return StreamState(0, np.zeros(_OVERLAP, "f4"), -np.inf, (history, *blocks))

    def step(self, state: StreamState, samples: Samples) -> tuple[Articulation, StreamState]:
        """Hear any number of further samples, and give the rows that they complete, if any.

        A row's time is `LOOK_AHEAD` before the last sample that it needed, so the first three are
        negative. How the sound is cut into blocks changes the values only by rounding.
        """
        first = state.rows - DELAY_ROWS
        hidden, state = self._listen(state, samples)
        return _articulation(self._linear("live_head", _normalise(hidden)), first), state

    def offline(self, samples: Samples) -> Articulation:
        """The rows of a whole recording, by both passes: from time 0 to its end or just after."""
        rows = -(-len(samples) // ROW_SAMPLES) + 1
        hidden, state = self._listen(self.start(), samples)
        padding = np.zeros((rows + DELAY_ROWS) * ROW_SAMPLES - len(samples), "f4")
        backward = np.concatenate([hidden, self._listen(state, padding)[0]])[::-1]
        for number, dilation in enumerate(SECOND_PASS_DILATIONS):
            backward, _ = self._block(f"second.{number}", backward, self._no_history(dilation))
        return _articulation(
            self._linear("offline_head", _normalise(backward[::-1][DELAY_ROWS:])), 0
        )

    def _listen(self, state: StreamState, samples: Samples) -> tuple[Float32Array, StreamState]:
        """Run the causal layers. Returns their output, (rows, width), and the next state."""
        scale = np.float32(1 / 32768 if samples.dtype.kind == "i" else 1)
        parts = [np.zeros((0, self._width), "f4")]
        for first in range(0, len(samples), _CHUNK_SAMPLES):
            chunk = np.nan_to_num(samples[first : first + _CHUNK_SAMPLES], posinf=0, neginf=0)
            held = np.concatenate([state.samples, chunk * scale], dtype="f4")
            state = state._replace(samples=held)
            if len(held) >= _OVERLAP + ROW_SAMPLES:
                hidden, state = self._whole_rows(state)
                parts.append(hidden)
        return np.concatenate(parts), state

    def _whole_rows(self, state: StreamState) -> tuple[Float32Array, StreamState]:
        """Use up as many of the state's samples as make whole rows."""
        rows = (len(state.samples) - _OVERLAP) // ROW_SAMPLES
        spectra = features.power_spectra(state.samples[: _OVERLAP + rows * ROW_SAMPLES], RATE)
        new, peak = features.normalise(spectra @ features.mel_filters(), state.peak)
        known = np.concatenate([state.history[0], new])
        patch = PATCH_ROWS * features.FRAMES_PER_ROW, PATCH_BANDS
        patches = sliding_window_view(known.reshape(-1, features.BANDS), patch)
        patches = patches[:: features.FRAMES_PER_ROW, ::BAND_STRIDE].reshape(-1, np.prod(patch))
        hidden = self._linear("embedding", self._linear("patch", patches).clip(0).reshape(rows, -1))
        history = [known[rows:]]
        for number, before in enumerate(state.history[1:]):
            hidden, after = self._block(f"causal.{number}", hidden, before)
            history.append(after)
        rest = state.samples[rows * ROW_SAMPLES :]
        return hidden, StreamState(state.rows + rows, rest, float(peak), tuple(history))

    def _no_history(self, dilation: int) -> Float32Array:
        return np.zeros(((TAPS - 1) * dilation, self._width), "f4")

    def _block(
        self, name: str, rows: Float32Array, history: Float32Array
    ) -> tuple[Float32Array, Float32Array]:
        """A residual convolution, dilated to reach over `history`. Returns the next history too."""
        known, dilation = np.concatenate([history, _normalise(rows)]), len(history) // (TAPS - 1)
        taps = np.hstack([known[tap * dilation :][: len(rows)] for tap in range(TAPS)])
        change = self._linear(f"{name}.mix", np.maximum(self._linear(f"{name}.taps", taps), 0))
        return rows + change, known[len(rows) :]

    def _linear(self, name: str, rows: Float32Array) -> Any:
        return rows @ self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def _normalise(rows: Float32Array) -> Any:
    """Layer normalisation, with no weights of its own."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axis=1, keepdims=True) + NORM_EPSILON)


def _articulation(outputs: Float32Array, first: int) -> Articulation:
    """Turn rows of `OUTPUTS` into rows of `FIELDS`, of which the first has the number `first`."""
    opening, narrowing = outputs.T[:2]
    speech, *consonants = 0.5 + 0.5 * np.tanh(outputs.T[2:] / 2)
    shapes = np.array([opening, narrowing, -narrowing, *consonants]).clip(0, 1)
    values = np.vstack([speech, shapes * smoothstep(speech, *_SPEECH_GATE)], dtype="f4").T
    return Articulation((first + np.arange(len(values))) / ROW_RATE, values)


def load_network(path: Path) -> LipSyncNetwork:
    """Load a weights file. Raises `CharfaceError` if it is damaged or of another version."""
    return load_weights(
        path, WEIGHTS_VERSION, _tried_network, "is missing or damaged. Install charface again."
    )


def _tried_network(arrays: Arrays, sha256: str) -> LipSyncNetwork:
    network, silence = LipSyncNetwork(arrays, sha256), np.zeros(2 * ROW_SAMPLES, "f4")
    for rows in network.offline(silence), network.step(network.start(), silence)[0]:
        if rows.values.shape[1] != len(FIELDS):
            raise ValueError("it has other outputs")
    return network


@functools.cache
def shipped_network() -> LipSyncNetwork:
    """Load the weights that come with charface, once."""
    return load_network(SHIPPED)
