"""What a node computes, in a few words and in the user's units."""

import numpy as np

from mono_jax.exact.nodes import Above, Add, Both, Either, Node, Read, Reduce, Seen, Table, Weigh
from mono_jax.statistics import library

THRESHOLDED = (library.BreachCount, library.Excess, library.LongestRun)


def orientation(node: Node) -> int:
    """−1 if the node holds a quantity negated, as it does for an input that lowers the score."""
    match node:
        case Read(_, sign):
            return sign
        case Reduce(_, statistic) if isinstance(core(statistic), THRESHOLDED):
            return 1
        case Reduce(source) | Weigh(source):
            return orientation(source)
    return 1


def describe(node: Node, length: int) -> str:
    """For example "longest run of x above 3". A table is named for what it reads."""
    match node:
        case Read(name):
            return name
        case Seen(name, ever):
            return f"{name} {'measured yet' if ever else 'measured'}"
        case Table(source):
            return describe(source, length)
        case Above(source, threshold):
            return f"{describe(source, length)} {_beyond(source, threshold)}"
        case Reduce(source, statistic):
            return _statistic(source, statistic, length)
        case Weigh(source, weights):
            peak = int(np.argmax(weights)) + 1
            return f"weighted sum of {_summand(source, length)}, heaviest at step {peak}"
        case Both() | Either():
            word = " AND " if isinstance(node, Both) else " OR "
            return word.join(_condition(parent, length) for parent in node.parents)
        case Add(sources):
            return describe(sources[0], length) if len(sources) == 1 else "a network of channels"
    raise TypeError(node)


def _statistic(source: Node, statistic: library.Statistic, length: int) -> str:
    name, summand = describe(source, length), _summand(source, length)
    highest, lowest = ("highest", "lowest")[:: orientation(source)]
    steps = range(length)[statistic.span(length)]
    if len(steps) == 1 and not isinstance(core(statistic), THRESHOLDED):
        return f"latest {name}" if steps.stop == length else f"{name} at step {steps.stop}"
    window = _window(steps, length)
    match core(statistic):
        case library.HighWater():
            return f"{highest} {name}{window}"
        case library.LowWater():
            return f"{lowest} {name}{window}"
        case library.LongestRun(threshold):
            return f"longest run of {name} {_beyond(source, threshold)}{window}"
        case library.BreachCount(threshold):
            return f"steps with {summand} {_beyond(source, threshold)}{window}"
        case library.Excess(threshold):
            return f"excess of {summand} {_beyond(source, threshold)}{window}"
        case library.Ewma(decay):
            return f"EWMA of {summand}{window}, decay {decay:.{2 if abs(decay - 1) > 0.03 else 3}f}"
        case library.Mean():
            return f"{'share' if isinstance(source, Above | Seen) else 'mean'} of {summand}{window}"
    return f"sum of {summand}{window}"


def _summand(source: Node, length: int) -> str:
    name = describe(source, length)
    if isinstance(source, Table):
        return f"g({name})"
    return f"steps with {name}" if isinstance(source, Above | Seen) else name


def _window(steps: range, length: int) -> str:
    if len(steps) == length:
        return ""
    if steps.stop == length:
        return f" in the last {len(steps)} steps"
    return f" in steps {steps.start + 1} to {steps.stop}"


def _beyond(source: Node, threshold: float) -> str:
    return (
        f"above {_number(threshold)}" if orientation(source) > 0 else f"below {_number(-threshold)}"
    )


def _number(x: float) -> str:
    """Three significant digits, and every digit of a whole part."""
    return f"{x:,.0f}" if 100 <= abs(x) < 1e15 else f"{x + 0.0:.3g}"


def _condition(ramp: Node, length: int) -> str:
    if not isinstance(ramp, Table):
        return f"({describe(ramp, length)})"
    start, end = (orientation(ramp.source) * x for x in (ramp.knots[0], ramp.knots[-1]))
    if ramp.values[0] > ramp.values[-1]:
        start, end = end, start
    return f"({describe(ramp, length)}: {_number(start)} → {_number(end)})"


def core(statistic: library.Statistic) -> library.Statistic:
    """The statistic inside any windows."""
    while isinstance(statistic, library.Early | library.Trailing):
        statistic = statistic.statistic
    return statistic
