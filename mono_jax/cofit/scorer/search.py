"""The linear tier's fixed statistics, and the search of one input for a curved term."""

from collections.abc import Iterator, Sequence

import numpy as np

from mono_jax.cofit.scorer.features import (
    Breaches,
    Channel,
    Extreme,
    Feature,
    Fixed,
    Gaps,
    Run,
)
from mono_jax.cofit.scorer.knots import COARSE, place
from mono_jax.cofit.scorer.local import Lens, Local
from mono_jax.cofit.scorer.rows import Rows, Source
from mono_jax.cofit.scorer.terms import Term
from mono_jax.cofit.scorer.timing import Window
from mono_jax.exact.nodes import Reduce
from mono_jax.statistics.library import Ewma, HighWater, Last, LowWater, Mean

THRESHOLD_RANKS = (0.1, 0.3, 0.5, 0.7, 0.85, 0.96)


def dictionary(rows: Rows) -> list[Term]:
    """The linear tier: coarse ramps of each input's fixed statistics, all at zero."""
    terms = []
    for source in rows.sources:
        for feature in _fixed(source):
            values = feature.values(rows)
            terms.append(Term.of(feature, values, place(values, COARSE)))
    return [term for term in terms if len(term.knots.positions) > 1]


def _fixed(source: Source) -> Iterator[Feature]:
    """Statistics at a few time scales, in proportion to the history's length."""
    length = source.length
    yield Fixed(source, Reduce(source.node, Last()) if length > 1 else source.node)
    for seen in source.gaps:
        yield Gaps(source, Reduce(seen, Mean()) if length > 1 else seen)
    if length == 1 or source.nominal:
        return
    yield Fixed(source, Reduce(source.node, Mean()))
    for memory in (length / 8, length / 3):
        yield Fixed(source, Reduce(source.node, Ewma(round(float(np.exp(-1 / memory)), 4))))
    for statistic in (HighWater(), LowWater()):
        for steps in sorted({length, max(length // 2, 2), max(length // 6, 2)}):
            yield Extreme(source, statistic, length - steps, length)


def propose(
    source: Source, fixed: Sequence[Term], rows: Rows, local: Local
) -> tuple[float, Term | None]:
    """The most promising new term on `source`, and its margin in nats."""
    taken = {term.feature for term in local.fit.terms if term.curved}
    found = [(local.margin(term), term) for term in fixed if term.feature not in taken]
    if found:
        _, best = max(found, key=lambda each: each[0])
        fine = Term.of(best.feature, best.values)
        found = [(local.margin(fine), fine)]
    if source.length > 1 and len(source.cuts) > 0 and not source.nominal:
        terms = (
            Term.of(feature, feature.values(rows)) for feature in _learned(source, rows, local)
        )
        found += [(local.margin(term), term) for term in terms]
    return max(found, key=lambda each: each[0], default=(-np.inf, None))


def _learned(source: Source, rows: Rows, local: Local) -> Iterator[Feature]:
    """A channel, and a count and a run where a rough first try shows promise."""
    lens, length = Lens(local), source.length
    rises = np.diff(source.knots, axis=1)
    channel = Channel(
        source, (rises / rises.sum(axis=1)[:, None]).mean(axis=0), Window(length, 0, length)
    )
    if len(channel.rises):
        channel = channel.improve(rows, lens)
        yield channel
    cuts = sorted({int(rank * len(source.cuts)) for rank in THRESHOLD_RANKS})
    for tries in (
        [Breaches(source, cut, channel.timing) for cut in cuts],
        [Run(source, cut) for cut in cuts],
    ):
        gains = [lens.gain(feature.values(rows)) for feature in tries]
        if max(gains) > local.price:
            yield tries[int(np.argmax(gains))].improve(rows, lens)
