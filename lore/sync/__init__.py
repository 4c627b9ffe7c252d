"""Moving ops between machines."""
