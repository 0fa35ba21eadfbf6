"""The normal distribution of vectors."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.errors import ArgumentError, TenonError
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.distribution import Distribution
from tenon.distributions.location_scale import LOG_ROOT_TAU
from tenon.ops.creation import eye
from tenon.ops.linalg.factorizations import linalg_cholesky
from tenon.ops.linalg.solvers import solve_triangular


class MultivariateNormal(Distribution):
    """Vectors of mean `loc`, whose covariance is given as itself, as its inverse, or as its lower Cholesky factor."""

    has_rsample = True
    arg_constraints = {"loc": constraints.real_vector}
    support = constraints.real_vector
    _bound = ("loc",)

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = {"covariance_matrix": covariance_matrix, "precision_matrix": precision_matrix, "scale_tril": scale_tril}
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ArgumentError(f"MultivariateNormal: give exactly one of {', '.join(forms)}")
        ((name, matrix),) = given
        if loc.ndim < 1 or matrix.ndim < 2:
            raise ArgumentError(f"MultivariateNormal: loc needs a dimension, and {name} two")
        batch = broadcast(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch, matrix.shape[-1])
        super().__init__(batch, matrix.shape[-1:], validate_args)
        if self._validate_args:
            self._require(constraints.symmetric if scale_tril is None else constraints.lower_cholesky, matrix, name)
        try:
            # The factor keeps its own batch, so that one matrix is solved against once.
            self._factor = _factor(name, matrix)
        except TenonError as error:
            raise ArgumentError(f"MultivariateNormal: {name} must be positive definite") from error

    @property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._batched(self._factor)

    @property
    def covariance_matrix(self) -> Tensor:
        """The covariance."""
        return self._batched(self._factor @ self._factor.mT)

    @property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        inverse = _inverted(self._factor)
        return self._batched(inverse.mT @ inverse)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (self._factor**2).sum(-1).expand(self.loc.shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + (self._normal(sample_shape, self.loc)[..., None, :] @ self._factor.mT)[..., 0, :]

    def log_prob(self, value: Tensor) -> Tensor:
        return self._squared_distance(self._validate_sample(value)) / -2 - self._log_total()

    def entropy(self) -> Tensor:
        return (self._log_total() + self.event_shape[0] / 2).expand(self.batch_shape)

    def _log_total(self) -> Tensor:
        return self._factor.diagonal(0, -2, -1).log().sum(-1) + self.event_shape[0] * LOG_ROOT_TAU

    def _squared_distance(self, value: Tensor) -> Tensor:
        return (((value - self.loc)[..., None, :] @ _inverted(self._factor).mT) ** 2).sum((-2, -1))

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, -1, -1)


def _factor(name: str, matrix: Tensor) -> Tensor:
    if name == "precision_matrix":  # Reversing both axes turns its upper-times-lower factors into lower-times-upper.
        return _inverted(linalg_cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT)
    return matrix if name == "scale_tril" else linalg_cholesky(matrix)


def _inverted(lower: Tensor) -> Tensor:
    return solve_triangular(lower, eye(lower.shape[-1], dtype=lower.dtype), upper=False)
