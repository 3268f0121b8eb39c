"""The admissible statistics: summaries of a series that never fall when any value rises.

Nothing here imports JAX. `library` defines each statistic, `transforms` the fixed monotone maps
applied before or after one, and `grids` the hand-crafted feature sets.
"""
