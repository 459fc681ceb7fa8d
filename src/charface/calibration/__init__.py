"""Learning profiles from performances."""
