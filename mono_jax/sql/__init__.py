"""A model in exact form as one SQL query, which gives the same bits as Python.

`expressions` is the engine that the model's nodes drive, and `statements` arranges its output.
`cells` reads columns, `histories` turns rows into steps, and `query` scores them.
"""
