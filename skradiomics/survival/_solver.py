"""The group-lasso Cox solver: proximal Newton steps on a screened working set."""

import numpy as np

from .._utils.jit import kernel
from .._utils.types import Floats, Indices
from ._design import GroupedDesign
from ._likelihood import CoxLikelihood
from ._penalty import kkt_violation, penalty_value
from ._quadratic import QuadraticModel
from ._screening import GradientBounds

LOOKAHEAD = 0.7  # a group joins the working set when its gradient is this part of its threshold
SLOW = 0.5  # the Hessian is kept until a step leaves more than this part of the KKT violation
FORCING = 0.03  # the part of the violation to which each quadratic model is solved
WORTH_BOUNDING = 200_000  # cells outside the working set; a product with fewer is as quick


class PathSolver:
    """Minimise loss / n + alpha Σ weight |coef of a group|, for one falling alpha after another.

    Each solution starts from the line through the last two. Gradients are exact, so the Hessian
    may be one from several penalties ago. A solution is accepted only when every group of the
    design, screened out or not, meets the KKT conditions.

    Parameters
    ----------
    design : GroupedDesign
        Only read, so the solvers of all folds share one.
    likelihood : CoxLikelihood
    weights : ndarray of shape (n_groups,)
        0 leaves a group unpenalised, and infinity leaves it out.
    tol : float
    max_iter : int
        The most steps for one penalty.

    Attributes
    ----------
    alpha_max : float
        The smallest penalty at which every penalised group is zero.
    coef, risk, loss
        The latest solution, its linear predictor for all rows, and its loss (not divided by n).
    n_iter : int
        The most steps that any penalty has taken.
    converged : bool
        Whether every solution so far met the tolerance.
    """

    def __init__(
        self,
        design: GroupedDesign,
        likelihood: CoxLikelihood,
        weights: Floats,
        tol: float,
        max_iter: int,
    ) -> None:
        self._design = design
        self._likelihood = likelihood
        self._weights = weights
        self._max_iter = max_iter
        self._n = len(likelihood.order)
        self._tolerances = design.tolerances(tol)
        self._bounds = np.append(design.starts, len(design.columns))
        # The working set, to which steps are confined: its groups, and their columns.
        self._groups = self._members = np.empty(0, dtype=np.intp)
        self._outside = GradientBounds(design)
        self._solutions: list[tuple[float, Floats]] = []  # the last two, each with its alpha
        self.n_iter = 1
        self.converged = True
        self.coef = np.zeros(len(design.columns))
        self.risk = np.zeros(design.columns.shape[1])
        self.loss, self._residual = likelihood.loss_and_gradient(self.risk)
        self._update_gradient()

        # Fit the unpenalised columns alone. A group enters when alpha × weight < |its gradient|.
        penalised = weights > 0
        self._thresholds = np.where(penalised, np.inf, 0.0)
        self._converge()
        if not penalised.all():  # the fit has moved, and may have left only an estimate
            self._update_gradient()
        entry = design.norms(self._gradient)[penalised] / weights[penalised]
        self.alpha_max = float(entry.max(initial=0.0))
        self._solutions.append((self.alpha_max, self.coef))

    def solve(self, alpha: float) -> None:
        """Move to the solution at `alpha`, which is no larger than the last one."""
        last = self._solutions[-1][0]
        if alpha >= last:
            return
        self._thresholds = np.multiply(
            alpha, self._weights, out=self._weights.copy(), where=np.isfinite(self._weights)
        )
        # The sequential strong rule, as a sign that the working set is about to be too small
        expected = self._design.norms(self._gradient) * (last / max(alpha, last / 2))
        if np.delete(expected > self._thresholds, self._groups).any():
            self._rebuild()
        if len(self._solutions) == 2 and self._groups.size:
            self._extrapolate(alpha)
        self._converge()
        self._solutions = [self._solutions[-1], (alpha, self.coef)]

    def _converge(self) -> None:
        """Step until no group's violation, in units of its tolerance, is above 1."""
        previous = np.inf
        for n_iter in range(1, self._max_iter + 1):
            self.n_iter = max(self.n_iter, n_iter)
            violation = self._working_violation()
            if violation <= 1 and self._others_stay_zero():
                return
            if violation <= 1 or violation > SLOW * previous:
                self._update_gradient()
                violation = kkt_violation(
                    self.coef, self._gradient, self._bounds, self._thresholds, self._tolerances
                )
                if violation <= 1:
                    return
                self._rebuild()
            self._step(max(FORCING * violation, 0.3))
            previous = violation
        self.converged = False

    def _update_gradient(self) -> None:
        self._gradient = self._outside.exact(self._residual) / self._n

    def _others_stay_zero(self) -> bool:
        """Say whether bounds prove the KKT conditions of all groups outside the working set."""
        n_columns, n_rows = self._design.columns.shape
        if (n_columns - len(self._members)) * n_rows < WORTH_BOUNDING:
            return False
        estimate, error = self._outside.estimate(self._residual)
        may_enter = self._design.norms(estimate) + error > self._n * self._thresholds
        if np.delete(may_enter, self._groups).any():
            return False
        exact = self._gradient[self._members]
        self._gradient = estimate / self._n  # which is enough to choose the next working set by
        self._gradient[self._members] = exact
        return True

    def _working_violation(self) -> float:
        """Update the gradient on the working set alone, and return its KKT violation."""
        if not self._groups.size:
            return 0.0
        members, groups = self._members, self._groups
        self._gradient[members] = _project(self._design.columns, members, self._residual) / self._n
        return kkt_violation(
            self.coef[members],
            self._gradient[members],
            self._model.bounds,
            self._thresholds[groups],
            self._tolerances[groups],
        )

    def _rebuild(self) -> None:
        """Choose the working set, the non-zero groups and those about to be, and model it anew."""
        design = self._design
        working = (design.norms(self.coef) > 0) | (self._weights == 0)
        steepness = design.norms(self._gradient)
        near = np.flatnonzero(~working & (steepness > LOOKAHEAD * self._thresholds))
        excess = (steepness[near] - self._thresholds[near]) / self._tolerances[near]
        most_new = 30 + working.sum()  # so that the set about doubles at most
        working[near[np.argsort(-excess, kind="stable")[:most_new]]] = True
        self._groups = np.flatnonzero(working)
        self._members = np.flatnonzero(np.repeat(working, design.sizes))
        factor = self._likelihood.information_factor(self.risk, design.columns, self._members)
        self._model = QuadraticModel(factor @ factor.T / self._n, design.sizes[working])

    def _extrapolate(self, alpha: float) -> None:
        """Go on along the line through the last two solutions, if that lowers the objective."""
        (alpha_0, coef_0), (alpha_1, coef_1) = self._solutions
        step = (coef_1 - coef_0) * (coef_1 != 0) * min((alpha_1 - alpha) / (alpha_0 - alpha_1), 2)
        self._line_search(step[self._members], halvings=1)

    def _step(self, accuracy: float) -> None:
        coef, groups = self.coef[self._members], self._groups
        target = self._model.minimize(
            coef,
            self._gradient[self._members],
            self._thresholds[groups],
            accuracy * self._tolerances[groups],
        )
        self._line_search(target - coef, halvings=60)

    def _line_search(self, step: Floats, halvings: int) -> None:
        """Move the working set along `step`, halved until the objective does not rise."""
        coef = self.coef[self._members]
        penalty = self._model.bounds, self._n * self._thresholds[self._groups]
        # Next to the optimum the gain is below the objective's rounding error.
        ceiling = (self.loss + penalty_value(coef, *penalty)) * (1 + 1e-13) + 1e-13
        shift = _combine(self._design.columns, self._members, step)
        for _ in range(halvings):
            risk = self.risk + shift
            loss, residual = self._likelihood.loss_and_gradient(risk)
            if loss + penalty_value(coef + step, *penalty) <= ceiling:
                self.coef = self.coef.copy()
                self.coef[self._members] = coef + step
                self.risk, self.loss, self._residual = risk, loss, residual
                return
            step, shift = step / 2, shift / 2


@kernel(fastmath={"contract", "reassoc"})
def _project(columns: Floats, members: Indices, vector: Floats) -> Floats:
    """Return ``columns[members] @ vector`` without copying the columns."""
    products = np.empty(len(members))
    for j in range(len(members)):
        column, total = columns[members[j]], 0.0
        for i in range(len(vector)):
            total += column[i] * vector[i]
        products[j] = total
    return products


@kernel(fastmath={"contract"})
def _combine(columns: Floats, members: Indices, coef: Floats) -> Floats:
    """Return ``coef @ columns[members]`` without copying the columns."""
    total = np.zeros(columns.shape[1])
    for j in range(len(members)):
        column, factor = columns[members[j]], coef[j]
        if factor:
            for i in range(len(total)):
                total[i] += factor * column[i]
    return total
