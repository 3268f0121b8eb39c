"""From a user's own file to a validated score."""
