"""What crosses the two sockets, and the keys that guard them."""
