"""The process that owns the sockets and the clock."""
