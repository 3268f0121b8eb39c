"""The co-fit of a block dictionary (linear) and ellipsoid charts (curved) to any matrix.

In the order of use: `frames` learns the dictionary and routes rows to it, `codes` is the linear
tier, `shell` is one chart and its gate, `charts` is the curved tier, `fit` runs the two in turn,
and `model` reconstructs new rows.
"""
