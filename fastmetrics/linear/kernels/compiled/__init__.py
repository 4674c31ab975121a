"""The kernels in Numba. Each is documented beside its twin in `vectorised`."""

from fastmetrics.linear.kernels.compiled.covariance import split_products
from fastmetrics.linear.kernels.compiled.descent import descend
from fastmetrics.linear.kernels.compiled.logistic import logistic_pass

__all__ = ["descend", "logistic_pass", "split_products"]
