"""The tables of "Behavioral Machine Learning? Regularization and Forecast Bias"."""
