"""Experiments: each declares its trials, and turns their records into a report."""
