"""Learning profiles from performances, and keeping them on disk."""
