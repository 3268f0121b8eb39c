"""Configs: which experiment to run, on what, and at which scale."""
