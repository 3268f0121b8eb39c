"""Models behind one interface: fit on splits, then score histories."""
