"""Least squares within tasks, with errors clustered by task.

Standard errors are the bias-reduced sandwich (CR2) with Satterthwaite's degrees of freedom, after
Bell and McCaffrey (2002). If every task has the same design, that is exactly a t interval on the
tasks' own estimates. No interval is narrower than the episodes behind it allow, even if all agree.
"""

from collections.abc import Hashable, Sequence
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness_gym.stats.estimate import Estimate, allow_for_unseen, t_estimate

Floats = NDArray[np.float64]

_ZERO = 1e-8
# A handful of pass-or-fail tasks often agree by chance, and the sandwich then sees no noise at all.
# Below this many tasks the classical standard error is a floor.
_FEW_TASKS = 10


def within_regression(
    design: ArrayLike, values: ArrayLike, tasks: Sequence[Hashable]
) -> list[Estimate | None]:
    """Least squares with an intercept for each task, and intervals clustered by task.

    Args:
        design: A row for each episode and a column for each term.
        values: The episodes' scores.
        tasks: The task of each episode.

    Returns:
        A coefficient for each column. One that the data cannot tell apart from the others, or from
        the tasks, is None.
    """
    table = np.column_stack([np.asarray(design, float), np.asarray(values, float)])
    if len(table) != len(tasks) or not np.isfinite(table).all():
        raise ValueError("each row needs a task and finite numbers; leave out the unscored")
    members: dict[Hashable, list[int]] = {}
    for row, task in enumerate(tasks):
        members.setdefault(task, []).append(row)
    for rows in members.values():
        table[rows] -= table[rows].mean(axis=0)
    x, y = table[:, :-1], table[:, -1]

    sizes, axes = np.linalg.eigh(x.T @ x)
    spanned = sizes > _ZERO * sizes.max(initial=1)
    sizes, axes = sizes[spanned], axes[:, spanned]
    estimable = np.flatnonzero((axes**2).sum(axis=1) > 1 - _ZERO)
    results: list[Estimate | None] = [None] * x.shape[1]
    if not len(estimable):
        return results

    whitening = axes / np.sqrt(sizes)
    basis, contrasts = x @ whitening, whitening[estimable].T
    fit = basis.T @ y
    residuals = y - basis @ fit
    clusters = [(basis[rows], residuals[rows]) for rows in members.values() if len(rows) > 1]
    variances, freedoms = _sandwich(clusters, contrasts)
    spare = len(y) - len(members) - len(sizes)
    if len(clusters) < _FEW_TASKS and spare > 0:
        classical = (contrasts**2).sum(axis=0) * (residuals @ residuals) / spare
        variances = np.maximum(variances, classical)
    # Each coefficient's effective number of pairs of episodes, and how far it can reach.
    weights = np.abs(basis @ contrasts).sum(axis=0)
    pairs = np.round(weights**2 / (contrasts**2).sum(axis=0) / 2, 6)
    spreads = [spread for rows in members.values() if (spread := np.ptp(y[rows])) > _ZERO]
    reaches = weights / 2 * (np.mean(spreads) if spreads else 1)
    found = zip(estimable, fit @ contrasts, variances, freedoms, pairs, reaches, strict=True)
    for column, value, variance, freedom, count, reach in found:
        estimate = t_estimate(value, max(sqrt(variance), _ZERO), freedom)
        results[column] = allow_for_unseen(estimate, float(count), float(reach))
    return results


def _sandwich(clusters: list[tuple[Floats, Floats]], contrasts: Floats) -> tuple[Floats, Floats]:
    """Each contrast's variance and degrees of freedom, from an orthonormal design by cluster."""
    variances = np.zeros(contrasts.shape[1])
    weights, projections = [], []
    for basis, residuals in clusters:
        # The two are equal; each takes the root of the smaller matrix.
        if len(basis) < basis.shape[1]:
            adjusted = _correction(basis @ basis.T) @ basis @ contrasts
        else:
            adjusted = basis @ (_correction(basis.T @ basis) @ contrasts)
        variances += (residuals @ adjusted) ** 2
        weights.append((adjusted**2).sum(axis=0))
        projections.append(adjusted.T @ basis)

    # The variance is a quadratic form in the errors, whose matrix is diag(own) - Q Q'.
    own, q = np.stack(weights, axis=1), np.stack(projections, axis=1)
    shared = (q**2).sum(axis=2)
    trace = (own - shared).sum(axis=1)
    squares = (own * (own - 2 * shared)).sum(axis=1) + ((q.swapaxes(1, 2) @ q) ** 2).sum((1, 2))
    # Unless every direction of a contrast left residuals, the sandwich is blind to some noise.
    is_known = trace > (1 - 1e-6) * (contrasts**2).sum(axis=0)
    return variances, np.where(is_known, trace**2 / np.where(is_known, squares, 1), 0)


def _correction(leverage: Floats) -> Floats:
    """The inverse square root of (I - leverage)."""
    sizes, axes = np.linalg.eigh(leverage)
    # A direction that one task alone decides leaves no residual to learn its noise from.
    stretch = np.where(1 - sizes > _ZERO, 1 / np.sqrt(np.maximum(1 - sizes, _ZERO)), 0)
    root: Floats = (axes * stretch) @ axes.T
    return root
