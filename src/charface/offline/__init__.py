"""From a recording to finished curves. `timeline.py` runs the engine, and `process.py` the rest."""
