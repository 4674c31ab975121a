"""The kernels in NumPy: the specification that the compiled ones are checked against."""

from fastmetrics.linear.kernels.vectorised.covariance import split_products
from fastmetrics.linear.kernels.vectorised.descent import descend
from fastmetrics.linear.kernels.vectorised.logistic import logistic_pass

__all__ = ["descend", "logistic_pass", "split_products"]
