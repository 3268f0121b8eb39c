"""Co-fitting: a linear tier and a curved tier that descend one objective in turn.

`loop` alternates any two tiers and `gate` decides whether a curved term has earned its place.
`blocks` applies them to the reconstruction of a matrix, and `scorer` to a monotone logit.
"""
