"""Where finished faces go: the stream, other programs and files."""
