"""Events in, frames out, for every performer. Live capture and replay both run this."""
