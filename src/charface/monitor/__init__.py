"""The web page for seeing, tuning and shooting. It is a client of the daemon, like any other."""
