"""The commands of `mono-jax`. Each module has `register`, and imports nothing heavy at the top."""
