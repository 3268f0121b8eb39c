"""One look for each model in every figure: colour for its inputs, line for its head."""

from typing import Any

_COLOURS = {
    "exposure_rnn": "#111111",
    "bayes": "#999999",
    "monotone": "#8c6d31",
    "practice": "#0072b2",
    "steelman": "#d55e00",
    "union": "#cc79a7",
    "raw_lags": "#009e73",
    "rnn": "#e69f00",
    "lstm": "#56b4e9",
    "mask_aware": "#7b3294",
}
_LINES = {"mlp": "--", "lattice": ":", "bayes": "-.", "tanh": "--"}


def styles(models: Any) -> dict[str, dict[str, Any]]:
    """Line styles by model. A difference, `a-b`, is drawn and labelled as b."""
    return {model: _style(model.rpartition("-")[2]) for model in models}


def _style(arm: str) -> dict[str, Any]:
    colour = next((each for start, each in _COLOURS.items() if arm.startswith(start)), None)
    line = _LINES.get(arm.rpartition("_")[2], "-")
    return {"label": arm, "color": colour, "ls": line, "lw": 2.2 if arm == "exposure_rnn" else 1.4}
