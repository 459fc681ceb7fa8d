"""Makes the pictures of the manual. `__main__.py` says how to run it."""
