"""Fits as data: their specs, the store that keeps them, and the runner that makes them."""
