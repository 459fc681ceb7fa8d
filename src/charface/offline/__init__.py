"""From a recording to finished curves. `process.process` is the way in, for every command."""
