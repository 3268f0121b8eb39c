"""The parts that turn a user's table into histories. Imports neither JAX nor pandas."""
