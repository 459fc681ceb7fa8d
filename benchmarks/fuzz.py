"""A million mangled inputs, over every parser, under caps on memory and time. Linux only."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from benchmarks.report import report
from tests.support.fuzz_targets import TARGETS


def fuzz(target):
    """Fuzz one parser in a process of its own, and return its summary."""
    command = [sys.executable, "-m", "tests.support.fuzzing", target, "1", "long"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        for target, result in zip(TARGETS, pool.map(fuzz, TARGETS), strict=True):
            note = f"{TARGETS[target]:,} inputs in {result['seconds']:.0f} s of CPU, "
            note += f"slowest {result['slowest']:.2f} s, {result['MB']:.0f} MB"
            report(f"{target}, faults", result["faults"], most=0, note=note)
    print(f"{sum(TARGETS.values()):,} inputs in all, over {len(TARGETS)} targets")
