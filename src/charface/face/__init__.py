"""Pure steps from one performer's raw channels to a pose. No I/O, no clock and no character."""
