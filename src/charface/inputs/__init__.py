"""Where packets come from, and how each protocol is decoded."""
