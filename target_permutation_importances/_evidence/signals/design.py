"""The regression of one round, as cross products. Any model on its terms can be solved without the rows.

It is written around the fit so far. A term's sum is its exact sum with that fit's errors, plus its drawn rows' sum with
the fit itself. So the noise of a sample cancels for every model that is close to that fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._utils.arrays import Floats, Integers
from .bayes import Factors, Priors, bayes_factors, moved_grams
from .candidates import Candidate, CodesByColumn
from .spaces import Space

_FLAT = 1e-9  # The prior precision of a free term, for its own sum of squares
_LEAST_SHARE_LEFT = 0.02  # Of the errors' squares, after one round. A closer fit takes another.


class Held(NamedTuple):
    """Terms of a model, with their prior precisions."""

    terms: Integers
    precisions: Floats


class OfAllRows(NamedTuple):
    """Of the errors of the fit so far."""

    gradient: Floats  # Terms x dimensions
    covariance: Floats  # For each unit of weight
    n_rows: int


class Design:
    """The candidates' terms come first, and then the others. The target's dimensions are whitened."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        space: Space,
        *,
        codes: CodesByColumn,
        others: Floats,
        slopes: Floats,
        of_all_rows: OfAllRows | None,
    ) -> None:
        """`others` is terms x drawn rows. `slopes` is all terms x dimensions, of the fit so far."""
        self.candidates, self.space, self.codes, self.others = candidates, space, codes, others
        self.first_terms = np.cumsum([0, *(candidate.n_terms for candidate in candidates)])
        terms = np.empty((len(slopes), others.shape[1]))
        for candidate, start in zip(candidates, self.first_terms.tolist(), strict=False):
            candidate.fill(terms[start : start + candidate.n_terms], codes)
        terms[self.first_terms[-1] :] = others
        self.terms = space(terms)

        self.n_free = max((space.errors.shape[1] if of_all_rows is None else of_all_rows.n_rows) - space.n_lost, 1)
        covariance = space.errors @ space.errors.T / self.n_free if of_all_rows is None else of_all_rows.covariance
        used = np.flatnonzero(slopes.any(axis=1))
        fitted = slopes[used].T @ self.terms[used]
        self.whitening = _whitening(covariance, fitted @ fitted.T / self.n_free)
        self.errors, self.fitted = self.whitening @ space.errors, self.whitening @ fitted
        self.slopes = slopes @ self.whitening.T
        self.sums = self.terms @ (self.fitted + self.errors * (of_all_rows is None)).T
        if of_all_rows is not None:
            self.sums += of_all_rows.gradient @ self.whitening.T
        self.squares_of_errors = self.n_free * float(np.trace(self.whitening @ covariance @ self.whitening.T))
        self.total = self.squares_of_errors + float(2 * np.sum(self.slopes * self.sums) - np.sum(self.fitted**2))
        self._crossed: dict[int, Floats] = {}
        self.grams = [self.terms[span] @ self.terms[span].T for span in map(self.span, range(len(candidates)))]

    def span(self, candidate: int) -> slice:
        return slice(int(self.first_terms[candidate]), int(self.first_terms[candidate + 1]))

    def in_rows(self, slopes: Floats) -> Floats:
        """Dimensions x drawn rows, of the fit with these slopes for all terms."""
        values = slopes[self.first_terms[-1] :].T @ self.others
        used = np.flatnonzero(slopes[: self.first_terms[-1]].any(axis=1))
        for candidate in np.unique(np.searchsorted(self.first_terms, used, side="right") - 1).tolist():
            values += self.candidates[candidate].curve(slopes[self.span(candidate)])(self.codes)
        return np.asarray(values)

    def other_terms(self, places: Integers) -> Held:
        return Held(self.first_terms[-1] + places, np.full(len(places), 1e-12 * self.space.mass))

    def held(self, candidate: int, shape: int, size: float) -> Held:
        """`shape` counts among those of all candidates."""
        variances = size * self.priors.variances[shape, : self.candidates[candidate].n_terms]
        return Held(self.first_terms[candidate] + np.flatnonzero(variances), 1 / variances[variances > 0])

    def crossed(self, terms: Integers) -> Floats:
        """These terms x all terms."""
        if new := [term for term in terms.tolist() if term not in self._crossed]:
            self._crossed.update(zip(new, self.terms[new] @ self.terms.T, strict=True))
        return np.array([self._crossed[term] for term in terms.tolist()])

    def fit(self, parts: Sequence[Held]) -> "Fitted":
        terms, precisions = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        crossed = self.crossed(terms)
        whitening = inverse_root(crossed[:, terms], precisions)
        explained, coordinates = crossed.T @ whitening.T, whitening @ self.sums[terms]
        left = self.total - float(np.sum(coordinates**2))
        return Fitted(
            design=self,
            terms=terms,
            rows=self.terms[terms],
            whitening=whitening,
            explained=explained,
            freed=np.empty((len(terms), 0)),
            coordinates=coordinates,
            grams=moved_grams(self.priors, self._flat_grams, explained, -1),
            sums=self.sums - explained @ coordinates,
            squares=max(left, self._least_squares),
        )

    def log_likelihood(self, parts: Sequence[Held]) -> float:
        """Averaged over the terms' priors, up to a constant."""
        terms, precisions = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        whitening = inverse_root(self.crossed(terms)[:, terms], precisions)
        left = max(self.total - np.square(whitening @ self.sums[terms]).sum(), self._least_squares)
        log_volume = -np.sum(np.log(whitening.diagonal() ** 2 * precisions))
        return float(-len(self.errors) / 2 * (log_volume + self.n_free * np.log(left)))

    @property
    def _least_squares(self) -> float:
        return max(_LEAST_SHARE_LEFT * self.squares_of_errors, 1e-30)

    @cached_property
    def _flat_grams(self) -> Floats:
        return np.concatenate([gram.ravel() for gram in self.grams])

    @cached_property
    def priors(self) -> Priors:
        first_shapes = np.cumsum([0, *(len(candidate.shapes) for candidate in self.candidates)])
        variances = np.zeros((first_shapes[-1], np.diff(self.first_terms).max()))
        for start, candidate, gram in zip(first_shapes.tolist(), self.candidates, self.grams, strict=False):
            expected = np.maximum(candidate.shapes @ gram.diagonal(), 1e-9 * self.space.mass)
            variances[start : start + len(expected), : len(gram)] = candidate.shapes / expected[:, np.newaxis]
        return Priors(
            first_terms=self.first_terms,
            first_shapes=first_shapes,
            variances=variances,
            log_chances=np.concatenate([candidate.log_chances for candidate in self.candidates]),
            first_cells=np.cumsum(np.r_[0, np.diff(self.first_terms) ** 2]),
        )


class Addition(NamedTuple):
    """What one candidate would do to a model."""

    slopes: Floats  # Its terms x dimensions
    moves: Floats  # The change in the model's own slopes
    values: Floats  # The change in the fit, as dimensions x places


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """A model, and what it leaves of all terms and of the target."""

    design: Design
    terms: Integers
    rows: Floats  # Of those terms
    whitening: Floats  # It makes them an orthonormal basis.
    explained: Floats  # All terms x that basis
    freed: Floats  # The basis x the directions that were taken out of the model again
    coordinates: Floats  # The basis x dimensions, of the target
    grams: Floats
    sums: Floats
    squares: float

    @cached_property
    def slopes(self) -> Floats:
        return np.asarray(self.whitening.T @ self.coordinates)

    @cached_property
    def factors(self) -> Factors:
        return bayes_factors(self.design.priors, self.grams, self.sums, self.squares, self.design.n_free)

    @cached_property
    def errors(self) -> Floats:
        return np.asarray(self.design.errors + self.design.fitted - self.slopes.T @ self.rows)

    @property
    def noise(self) -> float:
        """The variance in each dimension."""
        return self.squares / (self.design.n_free * len(self.design.errors))

    def share_left(self, candidate: int) -> float:
        """Of the sum of squares of its first curve."""
        whole = self.design.grams[candidate][0, 0]
        return float(np.clip(self.grams[self.design.priors.first_cells[candidate]] / max(whole, 1e-300), 0, 1))

    def of_candidate(self, candidate: int, slopes: Floats) -> Floats:
        """From a row for each of the model's terms, a row for each of a candidate's."""
        span = self.design.span(candidate)
        places = np.flatnonzero((self.terms >= span.start) & (self.terms < span.stop))
        own = np.zeros((span.stop - span.start, slopes.shape[1]))
        own[self.terms[places] - span.start] = slopes[places]
        return own

    def without(self, terms: Integers) -> "Fitted":
        """The others are fitted anew. It costs far less than a new fit, but works only once."""
        freed = np.linalg.qr(self.whitening[:, np.isin(self.terms, terms)])[0]
        explained, coordinates = self.explained @ freed, freed.T @ self.coordinates
        return Fitted(
            design=self.design,
            terms=self.terms,
            rows=self.rows,
            whitening=self.whitening,
            explained=self.explained,
            freed=freed,
            coordinates=self.coordinates - freed @ coordinates,
            grams=moved_grams(self.design.priors, self.grams, explained, 1),
            sums=self.sums + explained @ coordinates,
            squares=self.squares + float(np.sum(coordinates**2)),
        )

    def slopes_of(self, candidate: int) -> Floats:
        """Those that it would get, in its likeliest shape and size."""
        held = self.design.held(candidate, self.factors.shapes[candidate], self.factors.sizes[candidate])
        return self.slopes_with(candidate, held)

    def slopes_with(self, candidate: int, held: Held) -> Floats:
        design, span, (terms, precisions) = self.design, self.design.span(candidate), held
        own, n_terms = terms - span.start, span.stop - span.start
        gram = self.grams[design.priors.first_cells[candidate] :][: n_terms**2].reshape(n_terms, n_terms)
        slopes = np.zeros((n_terms, self.sums.shape[1]))
        slopes[own] = np.linalg.solve(gram[np.ix_(own, own)] + np.diag(precisions), self.sums[terms])
        return slopes

    def adding(self, candidate: int, held: Held | None = None) -> Addition:
        """With these of its terms, or in its likeliest shape."""
        design, span = self.design, self.design.span(candidate)
        slopes = self.slopes_of(candidate) if held is None else self.slopes_with(candidate, held)
        taken = self.explained[span].T @ slopes
        moves = self.whitening.T @ (self.freed @ (self.freed.T @ taken) - taken)
        return Addition(slopes, moves, slopes.T @ design.terms[span] + moves.T @ self.rows)


def inverse_root(gram: Floats, precisions: Floats) -> Floats:
    factor = np.linalg.cholesky(gram + np.diag(precisions + _FLAT * gram.diagonal()))
    return np.asarray(linalg.solve_triangular(factor, np.eye(len(gram)), lower=True, check_finite=False))


def _whitening(of_errors: Floats, of_fit: Floats) -> Floats:
    """Without the directions in which neither the errors nor the fit vary, as the sum of all classes' flags."""
    if len(of_errors) == 1:
        return np.asarray(1 / np.sqrt(np.maximum(of_errors, 1e-12 * of_fit + 1e-30)))
    sizes, directions = np.linalg.eigh(of_errors + of_fit)
    directions = directions[:, sizes > 1e-5 * sizes.max()]
    left, turned = np.linalg.eigh(directions.T @ of_errors @ directions)
    return np.asarray((directions @ turned / np.sqrt(np.maximum(left, 1e-3 * left.max() + 1e-12 * sizes.max()))).T)
