"""Fits that have estimates and predictions, and no inference."""

from typing import TYPE_CHECKING, NoReturn

from .._present.tables import Summary
from .estimates import Estimates
from .fit import Fit
from .inference import Inference


class PointEstimates(Estimates):
    _excuse: str  # for lacking what a `Fit` has

    if not TYPE_CHECKING:  # which would take it to mean that any attribute exists

        def __getattr__(self, name: str) -> NoReturn:
            is_of_fit = hasattr(Fit, name) or name in Inference.__annotations__
            advice = f", {self._excuse}; use ols for inference" * is_of_fit
            raise AttributeError(f"a {type(self).__name__} has no {name}{advice}")

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
