"""The paper's data, put to other uses: regression onto a statistic, and ensembles."""

from dataclasses import dataclass

from mono_jax.data.histories import Splits
from mono_jax.data.synthetic import Synthetic


@dataclass(frozen=True)
class Regression(Synthetic):
    """The outcome is `regime` itself, standardised on the training split (appendix D)."""

    def load(self, seed: int) -> Splits:
        splits = super().load(seed)
        targets = [self.regime(split.values[:, :, 0]) for split in splits]
        centre, spread = targets[0].mean(), targets[0].std() or 1.0
        scaled = [(target - centre) / spread for target in targets]
        return Splits(*(s.replace(outcome=y) for s, y in zip(splits, scaled, strict=True)))


@dataclass(frozen=True)
class Pinned:
    """One seed's splits, so that a fit's own seed sets only its first weights and batch order."""

    data: Synthetic
    seed: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.data.shape

    def load(self, seed: int) -> Splits:
        return self.data.load(self.seed)
