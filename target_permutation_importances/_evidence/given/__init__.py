"""The two things that given columns change in the scan: its fit, and the variance of its sums.

The test takes the given columns out of both sides and studentises the sum of the products, as the generalised
covariance measure of Shah and Peters (2020) does.
"""
