"""The paper's printed figures, and the rule by which ours match them.

Our random draws are not the paper's, so agreement is judged against its own seed noise.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from mono_jax.data.regimes import REFERENCE_DECAY
from mono_jax.runs.run import FIGURES, IDS, read_results

RULE = (
    "An AUC matches when it is within max(0.008, 1.9 × the printed standard deviation), and a "
    "difference in AUC when it is within max(0.003, the width of the printed interval, 1.9 × the "
    "printed standard deviation). A Spearman value has 0.03 in place of 0.008, a count of verdicts "
    "must be equal, and a recovered decay must be within 0.01 of the generating one. "
    "Shaded cells do not match."
)


def beside_paper(results: pd.DataFrame) -> pd.DataFrame:
    """Adds `paper_mean` and its fellows, and `matches`, which is None where no rule applies."""
    printed = read_results(Path(__file__).with_name("paper-figures.csv"))
    printed = printed.rename(columns={name: f"paper_{name}" for name in FIGURES})
    both = results.merge(printed, how="left", on=IDS)
    floor = both["metric"].str.replace(_AFFIXES, "", regex=True).map(_FLOORS).astype(float)
    noise = np.fmax(1.9 * both["paper_std"], both["paper_ci_high"] - both["paper_ci_low"])
    noise = noise.where(both["metric"] != "spearman", 0)  # E11's rule is the stricter
    close = (both["mean"] - both["paper_mean"]).abs() <= np.fmax(floor, noise)
    truth = both["condition"].str.extract(r"\bdecay=([\d.]+)", expand=False).astype(float)
    recovered = (both["mean"] - truth.fillna(REFERENCE_DECAY)).abs() <= floor
    close = close.where(both["metric"] != "learned_decay", recovered)
    judged = floor.notna() & both["paper_mean"].notna()
    return both.assign(matches=close.astype(object).where(judged, None))


def agreement(results: pd.DataFrame) -> str:
    """How many of the rows that can be judged match, as "41 of 42"."""
    matches = results["matches"].dropna()
    return f"{matches.sum()} of {len(matches)}"


_AFFIXES = "^(abs|marginal|worst)_|_(min|median|max)$"
_FLOORS = {
    **dict.fromkeys(("auc", "aurc"), 0.008),
    **dict.fromkeys(("delta_auc", "auc_change", "auc_spread", "delta_degradation"), 0.003),
    **dict.fromkeys(("spearman", "uncertainty_error_spearman"), 0.03),
    **dict.fromkeys(("non_inferior", "contrasts_passed"), 0.0),
    "learned_decay": 0.01,
}
