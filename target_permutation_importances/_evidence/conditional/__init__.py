"""What matters beyond some given columns: take them out of both sides, and studentise the sum of the products.

This is the generalised covariance measure of Shah and Peters (2020).
"""
