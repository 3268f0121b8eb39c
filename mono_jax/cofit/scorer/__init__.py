"""The co-fit of a monotone logit (docs/scorer.md).

The logit is a sum of `terms`, each a non-decreasing shape of one of the `features`. `newton` fits
all their heights at once, `search` and `pairs` propose curved terms, `tiers` puts them through the
gate, and `fit` runs the whole and returns the exact form.
"""
