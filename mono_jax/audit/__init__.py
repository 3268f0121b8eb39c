"""Operators that look for a pair of inputs on which a score falls as risk rises."""
