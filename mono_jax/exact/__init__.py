"""The exact form: a fitted model as a small graph that is monotone in floating point.

`nodes` defines the graph and evaluates it over any `Engine`: `arrays` for many entities, `floats`
for a few. `proof` checks a graph, `model` scores with it, `reasons` splits a score by input,
`words` describes it and `file` stores it. Nothing here imports JAX or scikit-learn.
"""
