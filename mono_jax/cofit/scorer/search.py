"""The linear tier's fixed statistics, and the search of one input for a curved term."""

import functools
from collections.abc import Iterator

import numpy as np

from mono_jax.cofit.scorer.features import (
    Average,
    Breaches,
    Channel,
    Extreme,
    Feature,
    Fixed,
    Gaps,
    Run,
)
from mono_jax.cofit.scorer.knots import COARSE
from mono_jax.cofit.scorer.local import Lens, Local
from mono_jax.cofit.scorer.priors import plain
from mono_jax.cofit.scorer.rows import Rows, Source
from mono_jax.cofit.scorer.terms import Term
from mono_jax.cofit.scorer.timing import Window
from mono_jax.exact.nodes import Reduce
from mono_jax.statistics.library import Ewma, HighWater, Last, LowWater, Mean

THRESHOLD_RANKS = (0.1, 0.3, 0.5, 0.7, 0.85, 0.96)
CLOSE = 0.8
"""A runner-up with this share of the best margin is fitted too, since margins are estimates."""


def _fixed(source: Source) -> Iterator[Feature]:
    """Statistics at a few time scales, in proportion to the history's length."""
    length = source.length
    if source.exempt and source.node.sign < 0:  # the unmirrored source has them all
        return
    yield Fixed(source, Reduce(source.node, Last()) if length > 1 else source.node)
    for seen in source.gaps:
        yield Gaps(source, Reduce(seen, Mean()) if length > 1 else seen)
    if length == 1 or source.nominal:
        return
    yield Average(source, Reduce(source.node, Mean()))
    for memory in (length / 8, length / 3):
        yield Average(source, Reduce(source.node, Ewma(round(float(np.exp(-1 / memory)), 4))))
    for statistic in (HighWater(), LowWater()):
        for steps in sorted({length, max(length // 2, 2), max(length // 6, 2)}):
            yield Extreme(source, statistic, length - steps, length)


def _extremes_within(channel: Channel) -> Iterator[Extreme]:
    """The extremes of the steps that a channel favours, unless the fixed ones are as good."""
    weights, length = channel.timing.weights(), channel.source.length
    start, last = np.flatnonzero(weights > 0.2 * weights.max())[[0, -1]].tolist()
    if start < last < length - 1:
        yield from (
            Extreme(channel.source, kind(), start, last + 1) for kind in (HighWater, LowWater)
        )


class Search:
    """Proposes curved terms on one source.

    Attributes:
        fixed: The source's part of the linear tier.
    """

    def __init__(self, source: Source, rows: Rows) -> None:
        self.source, self._rows = source, rows
        terms = (Term.of(feature, feature.values(rows), COARSE) for feature in _fixed(source))
        self.fixed = [term for term in terms if len(term.knots.positions) > 1]

    def promise(self, local: Local) -> float:
        """A quick measure of what is left to find here."""
        return max((Lens(local).gain(term.basis.mean(axis=0)) for term in self.fixed), default=0.0)

    def propose(self, local: Local) -> list[Term]:
        """The new term with the widest margin over its charge, and the next if it comes close."""
        found = sorted([*self._shaped(local), *self._learned(local)], key=lambda each: -each[0])
        return [term for margin, term in found[:2] if margin > max(CLOSE * found[0][0], 0)]

    def _shaped(self, local: Local) -> Iterator[tuple[float, Term]]:
        """The best fixed statistic, with finer knots. A channel does better than any average."""
        taken = {term.feature for term in local.fit.terms if term.curved}
        others = (term for term in self.fixed if not isinstance(term.feature, Average))
        if terms := [term for term in others if term.feature not in taken]:
            best = max(terms, key=local.margin)
            fine = Term.of(best.feature, best.values)
            yield local.margin(fine), fine

    def _learned(self, local: Local) -> Iterator[tuple[float, Term]]:
        """A channel, its extremes, and a count and a run if a rough first try shows promise."""
        source, rows, lens = self.source, self._rows, Lens(local)
        if source.length == 1 or source.nominal or len(source.knots.positions) < 2:
            return
        even = Window(source.length, 0, source.length)
        channel = Channel(source, plain(source.knots).mean(axis=0), even).improve(rows, lens)
        term = Term.of(channel, channel.values(rows))
        yield (margin := local.margin(term)), term
        for extreme in _extremes_within(channel):
            term = Term.of(extreme, extreme.values(rows))
            yield local.margin(term), term
        counts = [Breaches(source, run.cut, channel.timing) for run in self._runs]
        for tries in ({count: count.values(rows) for count in counts}, self._runs):
            gains = [lens.gain(values) for values in tries.values()]
            if max(gains) > 2 * local.price + 0.5 * max(margin, 0):
                feature = list(tries)[np.argmax(gains)].improve(rows, lens)
                term = Term.of(feature, feature.values(rows))
                yield local.margin(term), term

    @functools.cached_property
    def _runs(self) -> dict[Run, np.ndarray]:
        cuts = sorted({int(rank * len(self.source.cuts)) for rank in THRESHOLD_RANKS})
        runs = (Run(self.source, cut) for cut in cuts)
        return {run: run.values(self._rows) for run in runs}
