"""Where raw input comes from."""
