"""Where things live, and the local services that a command starts."""
