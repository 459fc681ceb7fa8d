"""Seeded fuzzing of every parser. Each target may refuse its input, and nothing else.

    python -m tests.support.fuzzing NAME FRACTION [SEED]

NAME is a target, or a module of them. Each gets that FRACTION of its count in `fuzz_targets`.
It runs under a cap on memory, and on the time for each input. Linux only.
"""

import contextlib
import copy
import faulthandler
import io
import json
import logging
import math
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import msgpack
import numpy as np
import tomli_w

from tests.support.fuzz_targets import COUNTS, TARGETS, load_target

MEMORY, SECONDS = 3 * 2**30, 20
_BYTES = [
    b"\0",
    b"\xff",
    b"\x7f",
    b"\x80",
    b"\xff" * 4,
    b"\x7f\xff\xff\xff",
    b"\0" * 8,
    b"\x7f\xc0",
]
_BYTES += [b'"', b"\n", b",", b";", b"-", b"1e999", b"nan", b"[" * 50, b"9" * 30, b"\xef\xbb\xbf"]
_BYTES += [b"[" * 3000, b"9" * 5000]  # past Python's limits on recursion and on digits
_VALUES = [None, True, 0, -1, 1, 2**31, 2**63 - 1, -(2**63), 0.5, 1e-320, 1e308, math.nan, math.inf]
_VALUES += [
    "",
    " ",
    "x",
    "\0",
    "../x",
    "é" * 300,
    b"",
    b"\xff" * 12,
    [],
    {},
    [[]],
    [1, 2],
    {"a": 1},
]


def mangle_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4, 12))):
        # Headers and counts lie near the start.
        at = int(len(data) * rng.random() ** rng.choice((1, 1, 4)))
        other, span = rng.randint(0, len(data)), rng.choice((1, 2, 8, 60))
        odd, kind = rng.choice(_BYTES), rng.randrange(12)
        if kind < 4:
            data[at : at + 1] = rng.randbytes(1)
        elif kind < 8:
            data[at : at + len(odd)] = odd
        elif kind < 10:
            data[at:at] = odd if kind == 8 else data[other : other + span]
        else:
            del data[at : at + span if kind == 10 else None]
    return bytes(data)


def mangle_document(document, rng):
    """Well-formed, with some value deep inside replaced, dropped or given another key."""
    document = copy.deepcopy(document)
    for _ in range(rng.choice((1, 1, 2))):
        table = document
        while table:
            key = rng.choice(list(table) if isinstance(table, dict) else range(len(table)))
            if table[key] and isinstance(table[key], dict | list) and rng.random() < 0.85:
                table = table[key]
                continue
            kind, odd = rng.randrange(8), copy.deepcopy(rng.choice(_VALUES))
            if kind < 2:
                value = table.pop(key)
                if kind and isinstance(table, dict):
                    table[rng.choice(("", "x", str(key).upper()))] = value
            elif kind < 5 and isinstance(table[key], bytes):
                table[key] = mangle_bytes(table[key], rng)
            else:
                table[key] = odd
            break
    return document


def mangled(document, rng, pack=msgpack.packb):
    """Half the time in its structure, if the format can say that, and otherwise in its bytes."""
    if rng.random() < 0.5:
        with contextlib.suppress(TypeError):
            return pack(mangle_document(document, rng))
    return mangle_bytes(pack(document), rng)


def mangle_arrays(arrays, rng):
    """Well-formed, with one array dropped, or of another shape, type or range."""
    key = rng.choice(list(arrays))
    array, others = np.asarray(arrays[key]), {k: v for k, v in arrays.items() if k != key}
    if array.dtype.kind == "U":  # text gives way to numbers
        array = np.zeros(array.shape)
    spoiled = array.astype(float)
    spoiled.flat[rng.randrange(array.size)] = rng.choice((np.nan, np.inf, -1, 1e30))
    odd = [spoiled, array * 0, array.ravel(), array.T, array[None], array.ravel()[:0], "x", 7]
    odd += [np.atleast_1d(array)[:1], array.astype(rng.choice(("U3", "?", "i1", "c8", "f2")))]
    return others | {key: rng.choice(odd)} if rng.random() < 0.9 else others


def npz_bytes(arrays, save=np.savez):
    save(file := io.BytesIO(), **arrays)
    return file.getvalue()


def as_json(document):
    return json.dumps(document).encode()


def as_toml(document):
    return tomli_w.dumps(document).encode()


def written(path, content):
    path.write_bytes(content)
    return path


@contextlib.contextmanager
def logged_errors_raised():
    """The daemon and the page's server would log an unexpected error, and go on."""

    class Raising(logging.Handler):
        def emit(self, record):
            if record.exc_info:
                raise record.exc_info[1]

    logging.getLogger("charface").addHandler(handler := Raising())
    yield
    logging.getLogger("charface").removeHandler(handler)


def _too_slow(*_):
    raise KeyboardInterrupt(f"over {SECONDS} s")


def fuzz(target, count, seed):
    """Prints each kind of fault once, and last the counts."""
    from charface.errors import CharfaceError

    faulthandler.enable()  # so that a crash in a library says where it was
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    signal.signal(signal.SIGALRM, _too_slow)
    warnings.simplefilter("ignore", RuntimeWarning)
    faults, refused, slowest = set(), 0, 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.ExitStack() as opened,
    ):
        os.environ["CHARFACE_HOME"] = folder
        attempt = load_target(target)(Path(folder))
        if isinstance(attempt, contextlib.AbstractContextManager):
            attempt = opened.enter_context(attempt)
        began = time.process_time()
        for number in range(count):
            start = time.perf_counter()
            signal.alarm(SECONDS)
            try:
                attempt(random.Random(f"{seed} {number}"))
            except CharfaceError:
                refused += 1
            except (Exception, KeyboardInterrupt) as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                if (kind := (type(error), place.filename, place.lineno)) not in faults:
                    faults.add(kind)
                    print(f"{target}, input {number}:", traceback.format_exc(-4), file=sys.stderr)
            slowest = max(slowest, time.perf_counter() - start)
        signal.alarm(0)
        seconds = time.process_time() - began
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    counts = {"target": target, "inputs": count, "faults": len(faults), "refused": refused}
    print(json.dumps(counts | {"seconds": seconds, "slowest": slowest, "MB": megabytes}))


if __name__ == "__main__":
    for name in COUNTS.get(sys.argv[1], [sys.argv[1]]):
        fuzz(name, round(TARGETS[name] * float(sys.argv[2])), sys.argv[3:])
