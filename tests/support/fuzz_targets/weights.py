"""Targets for files of learned or measured numbers: networks, DNA and bindings."""

import io
import zipfile

import numpy as np

from charface.autorig import layers, network
from charface.autorig.inference import Prediction
from charface.autorig.surface import Patches
from charface.lipsync import network as lip_sync
from charface.rig import Rig, Skin
from charface.rig.dna import Record, read_dna, write_dna
from charface.vision.binding import load_binding
from charface.vision.estimators.learned import network as learned
from charface.vision.estimators.learned.refinement import Refiner
from charface.vision.trackers.networks import model_part
from tests.support.fuzz_targets.streams import FIXTURES
from tests.support.fuzzing import mangle_arrays, mangle_bytes, npz_bytes, written
from tests.support.rigs import with_geometry


def dnas(folder):
    dna = read_dna(Rig.load().path)
    dna["desc"].metadata, dna["defn"].mesh_channels = [], Record()
    bare = written(folder / "bare.dna", write_dna(dna | {"geom": []}))
    seed = with_geometry(bare, folder / "a.dna", vertices=30, targets=20).read_bytes()

    def attempt(rng):
        rig = Rig.load(written(folder / "a.dna", mangle_bytes(seed, rng)))
        rig.evaluate(gui := rig.gui_ranges[:, 1] / 2)
        Skin(rig).pose(gui)

    return attempt


def bindings(folder):
    write = _weights_files(folder, dict(np.load(FIXTURES / "binding_v1.npz")))
    return lambda rng: load_binding(write(rng))


def _weights_files(folder, arrays):
    """Gives a function that writes them: mangled as arrays, or as the bytes of a packed file."""
    packed = npz_bytes(arrays, np.savez_compressed)

    def write(rng):
        by_bytes = rng.random() < 0.6
        content = mangle_bytes(packed, rng) if by_bytes else npz_bytes(mangle_arrays(arrays, rng))
        return written(folder / "a.npz", content)

    return write


def face_weights(folder):
    """The shipped file's arrays, with one narrow hidden layer in each network."""
    arrays = dict(np.load(learned.SHIPPED))
    for name in learned.NETWORKS:
        first, *_, last = learned.layers_of(arrays, name)
        arrays = {key: array for key, array in arrays.items() if not key.startswith(name)}
        arrays |= {f"{name}0": first[:, :4], f"{name}1": last[:5]}
    face = arrays["template"] + 0.01
    arrays["basis"] = np.zeros_like(arrays["basis"], "i1")  # quick to unpack
    write = _weights_files(folder, arrays)

    def attempt(rng):
        loaded = learned.load_network(write(rng))
        features = loaded.features(face)
        scores = loaded.approximate_scores(features)
        _, neutral = loaded.predict_neutral(features, scores)
        weights = loaded.regress_expression(features, scores, neutral)
        assert weights.shape == (52,)
        assert np.isfinite(Refiner(loaded.arrays).refine(weights, features - neutral, 0.0)).all()

    return attempt


def lip_sync_weights(folder):
    """The shipped file's arrays, cut down to a width of 4."""
    sizes = {128: 4, 3 * 128: 3 * 4}
    arrays = {
        name: array[tuple(slice(sizes.get(size)) for size in array.shape)]
        for name, array in np.load(lip_sync.SHIPPED).items()
    }
    write, sound = _weights_files(folder, arrays), np.sin(np.arange(3000, dtype="f4"))

    def attempt(rng):
        loaded = lip_sync.load_network(write(rng))
        for rows in loaded.offline(sound), loaded.step(loaded.start(), sound)[0]:
            assert np.isfinite(rows.values).all()
            assert rows.values.shape[1] == 7

    return attempt


class _GrowingLayers(layers.Layers):
    """Makes up each layer's weights when it is first used."""

    def linear(self, name, x, width, gain=1.0):
        self.weights[name] = np.eye(width, x.shape[-1], dtype="f2")
        self.weights[f"{name}_bias"] = np.ones(width, "f2")
        return super().linear(name, x, width)

    def frequencies(self, count, per_head):
        return self.weights.setdefault("frequencies", np.ones((3, count), "f2"))


def body_weights(folder):
    """What `--weights` names: a rigging network of the shipped design, but one block deep."""
    config = network.HAND._replace(patches=8, width=32, depth=1)
    points = np.random.default_rng(0).normal(size=(80, 3))
    patches = Patches(points, points, config.patches)

    def predict(net):
        found = Prediction(net, config, patches, np.eye(3))
        skin, _ = found.predict_skin_weights(points[:4], points[:4], found.landmarks)
        assert np.isfinite(skin).all()

    predict(seed := _GrowingLayers({}))
    write = _weights_files(
        folder, layers.flatten_weights(seed.weights) | {"version": layers.VERSION}
    )
    return lambda rng: predict(layers.load_layers(write(rng)))


def tracker_models(folder):
    """The zip that CHARFACE_MODEL names. The networks in it are LiteRT's to read."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.tflite"), b"TFL3" * 50, zipfile.ZIP_DEFLATED)

    def attempt(rng):
        model_part.cache_clear()
        model_part(
            str(written(folder / "a.task", mangle_bytes(packed.getvalue(), rng))), "a.tflite"
        )

    return attempt
