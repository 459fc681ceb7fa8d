"""Events in, poses out, for every performer. Live capture, replay and `convert` all run this."""
