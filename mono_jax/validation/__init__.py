"""The evidence that `mono-jax compare` gathers on a user's table, and the validator's report."""
