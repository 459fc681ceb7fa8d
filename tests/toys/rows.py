"""Runs a charface program with the toys' rows added: python -m tests.toys.rows PROGRAM ARGUMENTS"""

import importlib
import sys

from charface.face.estimator_table import ESTIMATORS, EstimatorSpec
from charface.inputs.table import SOURCES
from charface.outputs.table import FORMATS
from charface.util import processes
from tests.toys import elbow, elbow_output, output, protocol

SOURCES["toy"] = protocol.SOURCE
SOURCES["elbow"] = elbow.SOURCE
FORMATS["jaw"] = output.FORMAT
FORMATS["elbow"] = elbow_output.FORMAT
ESTIMATORS["gap"] = EstimatorSpec("gap", "tests.toys.estimator:LipGap")

_BAKE, _plain_command = "offline.bake", processes.command


def _command(module, *arguments):
    """A bake runs in a child process, which needs the rows too."""
    if module == _BAKE:
        return [sys.executable, "-m", "tests.toys.rows", _BAKE]
    return _plain_command(module, *arguments)


processes.command = _command
sys.argv.pop(0)
if sys.argv[0] == _BAKE:
    program = _BAKE
else:
    program = "cli.daemon" if "-daemon" in sys.argv[0] else "cli.tool"
importlib.import_module(f"charface.{program}").main()
