"""The multinomial logit: its mathematics, its fit to a log, and the fit's diagnostics."""
