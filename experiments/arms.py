"""The sets of models that the experiments compare (section 5.1)."""

from .bench import RNN

AGGREGATE, TANH_AGGREGATE = "monotone_aggregate", "monotone_aggregate_tanh"
DROPOUT = "exposure_rnn_dropout"
FREE_RECURRENT = ("rnn", "lstm")
FREE = (*FREE_RECURRENT, "free_aggregate")
PENALISED = ("rnn_pgl", "lstm_pgl")

PRACTICE = ("practice_mlp", "practice_lattice", "practice_gbm")
STEELMAN = ("steelman_mlp", "steelman_lattice", "steelman_gbm")
GRID_CONSUMERS = ("monotone_aggregate", *PRACTICE, *STEELMAN)
GRID_GBMS = ("practice_gbm", "steelman_gbm")
RAW_LAGS, UNION = "raw_lags_gbm", "union_gbm"
GBMS = (*GRID_GBMS, RAW_LAGS)

LADDER = (RNN, *GRID_CONSUMERS, RAW_LAGS)
RARE = (RNN, "practice_gbm", RAW_LAGS)
BOUNDARY = (*GBMS, "generic_bank_relu", "generic_bank_tanh", "generic_elman", "m3")
REPAIRS = {"G": "m5f", "K": "m9f", "O": "m8f"}
