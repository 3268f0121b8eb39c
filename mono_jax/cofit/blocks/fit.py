"""The co-fit of ridge codes and charts: J = ‖X − L − C‖² + λ‖free codes‖².

The fit starts from the exact ridge codes, whose residual is orthogonal to every routed frame.
Where frames overlap, those codes share a curved signal out between the blocks. The one-shot fit
then moves one block onto its shell and leaves the others holding their share. The rounds that
follow hand that share back.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mono_jax.cofit.blocks.charts import Candidate, Chart, candidates, claim, place, select
from mono_jax.cofit.blocks.checks import as_frames, as_training_matrix, require_count
from mono_jax.cofit.blocks.codes import Blocks, Owned, Routed, Site
from mono_jax.cofit.blocks.frames import Codes
from mono_jax.cofit.blocks.model import BlockModel, Encoding
from mono_jax.cofit.blocks.shell import Verdict
from mono_jax.cofit.loop import DEFAULTS, Measures, Round, Settings, cofit
from mono_jax.errors import InputError

CHART_TOLERANCE = 1e-6
"""The share of the total variance that new charts must gain to replace the present ones."""


@dataclass(frozen=True)
class BlockFit:
    """The converged model, the one-shot baseline, the training rows' encoding, the telemetry."""

    model: BlockModel
    one_shot: BlockModel
    encoding: Encoding
    rounds: tuple[Round, ...]


def cofit_blocks(
    x: ArrayLike,
    frames: ArrayLike,
    active: int,
    *,
    code_ridge: float = 1e-6,
    settings: Settings = DEFAULTS,
    seed: int = 0,
) -> BlockFit:
    """Co-fits codes and charts to `x`, with each row routed to `active` of the frozen `frames`.

    Args:
        x: [row, column].
        frames: [block, width, column], each with orthonormal rows, as from `learn_frames`.
        active: The number of blocks that each row uses.
        code_ridge: λ. It keeps the codes unique where frames share a direction.
        settings: How the loop stops.
        seed: For the Gaussian cloud that charts are compared with.
    """
    frames = as_frames(frames)
    x = as_training_matrix(x, frames.shape[2])
    require_count("active", active, len(frames), "the number of blocks")
    if not 1e-12 <= code_ridge < math.inf:
        raise InputError(f"code_ridge must be finite and at least 1e-12, not {code_ridge}")
    routed = Routed.of(x, frames, active, code_ridge)
    variance = float(x.var(axis=0).sum())
    tiers = _Tiers(routed, candidates(x, routed, seed), variance * len(x))
    result = cofit(tiers, _State(routed.ridge_codes(), (), *claim(routed, ())), settings)

    def model(state: _State, rounds: int) -> BlockModel:
        min_gain = CHART_TOLERANCE * variance
        return BlockModel(frames, active, code_ridge, state.charts, rounds, min_gain)

    return BlockFit(
        model=model(result.state, settings.max_rounds),
        one_shot=model(result.one_shot, 0),
        encoding=Encoding(frames, routed.routes, result.state.codes, result.state.owned),
        rounds=result.rounds,
    )


@dataclass(frozen=True)
class _State:
    codes: Codes
    charts: tuple[Chart, ...]
    sites: tuple[Site, ...]
    owned: Owned


@dataclass(frozen=True)
class _Tiers:
    routed: Routed
    candidates: list[Candidate]
    total_squares: float

    def refit_linear(self, state: _State) -> _State:
        codes = self.routed.solve(state.codes, state.owned)
        return _State(codes, state.charts, state.sites, state.owned)

    def refit_curved(self, state: _State) -> _State:
        """Refits the present charts and, once they have settled, holds a new selection.

        The order matters. A selection that admits one more chart usually raises J, and the guard
        would throw out the gains of all the others with it.
        """
        if not state.charts:
            return self._reselect(state)
        bar = self.measure(state).objective - CHART_TOLERANCE * self.total_squares
        for propose in (self._refit, self._reselect):
            if self.measure(candidate := propose(state)).objective < bar:
                return candidate
        return state

    def measure(self, state: _State) -> Measures:
        loss = float(self.routed.errors(state.codes).sum())
        return Measures(
            loss=loss,
            penalty=float(self.routed.penalties(state.codes, state.owned).sum()),
            charge=math.fsum(chart.verdict.line.charge for chart in state.charts),
            explained=1 - loss / self.total_squares,
            accepted=len(state.charts),
        )

    def _refit(self, state: _State) -> _State:
        verdicts = {chart.blocks: chart.verdict for chart in state.charts}
        return self._charted(state.codes, verdicts, state.sites, state.owned)

    def _reselect(self, state: _State) -> _State:
        verdicts = select(self.routed, state.codes, self.candidates)
        candidate = self._charted(state.codes, verdicts, *claim(self.routed, verdicts))
        released = state.owned & ~candidate.owned  # these slots need linear codes again
        return self.refit_linear(candidate) if np.any(released) else candidate

    def _charted(
        self, codes: Codes, verdicts: dict[Blocks, Verdict], sites: tuple[Site, ...], owned: Owned
    ) -> _State:
        codes, shells = place(self.routed, codes, sites)
        return _State(codes, tuple(map(Chart, verdicts, shells, verdicts.values())), sites, owned)
