"""The process that owns the sockets and the clock. `assembly` builds it, and `loop` runs it."""
