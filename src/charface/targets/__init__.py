"""From a pose to the controls of one kind of character."""
