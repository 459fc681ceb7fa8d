"""Pure steps from one performer's channels to face-board controls. No I/O, no clock."""
