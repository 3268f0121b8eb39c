"""Histories, and where they come from: the paper's generator or a user's table."""
