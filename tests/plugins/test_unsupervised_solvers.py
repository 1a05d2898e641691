"""The mathematics under DSCOFS, DSCOFS-CL, SPCA-Net, graph alignment and the baselines."""

import math

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.linalg import subspace_angles

from autofs_plugins._sparse.contrast import contrast, double_contrast
from autofs_plugins._sparse.graph import link, nearest_rows, spectral_embedding
from autofs_plugins._sparse.linalg import Scatter, keep_entries, keep_rows, polar
from autofs_plugins.baselines.laplacian import smoothness
from autofs_plugins.baselines.reweighted import minimise
from autofs_plugins.baselines.udfs import local_discrimination
from autofs_plugins.dscofs.solver import Iterate, objective, solve, step
from autofs_plugins.dscofs_cl import DSCOFSCL
from autofs_plugins.dscofs_cl.factored import FactoredGraph, solve_factored
from autofs_plugins.dscofs_cl.pam import Alternation
from autofs_plugins.dscofs_cl.problem import Settings, graph_start
from autofs_plugins.graph_align.greedy import align
from autofs_plugins.spca_net import SPCANet
from autofs_plugins.spca_net.network import newton_schulz

LIMITS = Settings(rows=6, entries=12, rank=4, temperature=0.5, max_iter=30, deadline=math.inf)


def low_rank_table(rows=40, columns=25, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, columns)) + rng.normal(size=(rows, columns))
    return x - x.mean(axis=0)


def slope(function, at, direction):
    return (function(at + 1e-6 * direction) - function(at - 1e-6 * direction)) / 2e-6


@pytest.mark.parametrize("shape", [(40, 25), (25, 40), (2001, 2002)])
def test_each_route_to_the_components_finds_the_planted_ones(shape):
    rng = np.random.default_rng(0)
    left, right = (polar(rng.normal(size=(side, 3))) for side in shape)
    top = Scatter(left * [5, 3, 2] @ right.T).components(6)
    np.testing.assert_allclose(top.values, [25, 9, 4])
    np.testing.assert_allclose(np.abs(top.axes.T @ right), np.eye(3), atol=1e-8)


def test_projections_keep_their_limits_among_ties():
    assert keep_rows(np.ones((9, 2)), 4).any(axis=1).sum() == 4
    assert np.count_nonzero(keep_entries(np.ones((9, 2)), 5)) == 5


@pytest.mark.parametrize("condition", [1, 300])
def test_both_polar_factors_match_the_svd(condition):
    m = low_rank_table()[:, :3] * [1, 1, condition]
    left, _, right = np.linalg.svd(m, full_matrices=False)
    np.testing.assert_allclose(polar(m), left @ right, atol=1e-8)
    np.testing.assert_allclose(newton_schulz(torch.tensor(m)), left @ right, atol=1e-6)


def test_the_spectral_embedding_finds_every_piece_of_a_graph():
    pieces = [link(nearest_rows(low_rank_table(seed=seed), 5)[0], np.ones((40, 5))) for seed in range(6)]
    graph = sparse.block_diag(pieces, format="csr")
    exact = np.kron(np.eye(6), np.ones((40, 1))) * np.sqrt(graph.sum(axis=1))[:, None]
    assert subspace_angles(spectral_embedding(graph, 6, np.random.RandomState(0)), exact).max() < 1e-6


@pytest.mark.parametrize("mu", [0.01, 1, 100])
def test_no_dscofs_step_raises_the_objective_or_breaks_a_limit(mu):
    scatter = Scatter(low_rank_table())
    scatter.normalise(3)
    w = polar(np.random.default_rng(0).normal(size=(25, 3)))
    at = Iterate(w, scatter(w), keep_rows(w, 6), keep_entries(w, 10))
    history = [objective(at, mu)]
    for _ in range(40):
        at = step(scatter, at, 6, 10, mu)
        history.append(objective(at, mu))
        assert (at.y.any(axis=1).sum(), np.count_nonzero(at.z)) == (6, 10)
    assert np.diff(history).max() <= 1e-9
    assert history[-1] < history[0] - 0.1


def test_dscofs_stops_by_the_papers_rule_and_a_high_penalty_joins_the_copies():
    scatter = Scatter(low_rank_table())
    end, history = solve(
        scatter, scatter.normalise(3), rows=6, entries=10, mu=100, tol=1e-3, max_iter=100, deadline=math.inf
    )
    changes = np.abs(np.diff(history)) / (1 + np.abs(history[:-1]))
    assert changes[-1] <= 1e-3
    assert (changes[:-1] > 1e-3).all()
    assert max(np.abs(end.w - end.y).max(), np.abs(end.w - end.z).max()) < 0.02


def test_the_contrastive_loss_is_the_papers_formula():
    a, b = (
        x / np.linalg.norm(x, axis=1, keepdims=True) for x in (low_rank_table(5), low_rank_table(5, seed=1))
    )

    def term(own, other, i):
        rivals = np.exp(np.delete(own, i, axis=0) @ own[i] / 0.5).sum() + np.exp(other @ own[i] / 0.5).sum()
        return -np.log(np.exp(own[i] @ other[i] / 0.5) / rivals)

    assert contrast(a, b, 0.5)[0] == pytest.approx(sum(term(a, b, i) + term(b, a, i) for i in range(5)) / 10)


def test_the_contrastive_gradients_match_finite_differences():
    rows, rebuilt, direction = (low_rank_table(8, 6, seed) for seed in range(3))
    projection = polar(direction[:6, :3])
    loss = double_contrast(rows, rebuilt, projection, 0.5)
    by_rebuilt = slope(lambda r: double_contrast(rows, r, projection, 0.5).value, rebuilt, direction)
    by_projection = slope(
        lambda w: double_contrast(rows, rebuilt, w, 0.5).value, projection, direction[:6, 3:]
    )
    assert by_rebuilt == pytest.approx(np.sum(loss.rebuilt * direction), rel=1e-5)
    assert by_projection == pytest.approx(np.sum(loss.projection * direction[:6, 3:]), rel=1e-5)


def test_the_factored_graph_has_no_diagonal_and_its_steps_lower_the_loss():
    rng = np.random.RandomState(0)
    start = graph_start(low_rank_table(), 3, rng)
    graph, batch, values = FactoredGraph(start.points, start.graph, 4, rng), np.arange(5, 30), []
    for _ in range(10):
        loss = double_contrast(start.points[batch], graph.rebuild(batch), start.axes.T @ start.w, 0.5)
        graph.step(batch, loss.rebuilt)
        values.append(loss.value)
    z = graph.a @ graph.b.T
    np.fill_diagonal(z, 0)
    np.testing.assert_allclose(graph.rebuild(batch), (z @ start.points)[batch], atol=1e-9)
    assert np.diff(values).max() < 0


def test_the_factored_solver_ends_within_both_limits():
    rng = np.random.RandomState(0)
    end = solve_factored(graph_start(low_rank_table(), 3, rng), LIMITS, 0.03, rng)
    assert end.w.any(axis=1).sum() <= 6
    assert np.count_nonzero(end.q) == 12
    assert np.abs(end.w - end.q).max() < 0.1


def test_the_factored_solver_learns_at_a_fixed_budget():
    history = DSCOFSCL(k=25, n_components=3, density=1.0, max_iter=60).fit(low_rank_table()).objective_
    assert history[-1] < history[0] - 0.01


def test_no_pam_round_raises_the_objective_or_breaks_a_limit():
    state = Alternation(graph_start(low_rank_table(), 3, np.random.RandomState(0)), LIMITS)
    history = []
    for _ in range(20):
        state.step(LIMITS.rows)
        history.append(state.objective())
    assert np.diff(history).max() < 0
    assert state.p.any(axis=1).sum() == 6
    assert np.count_nonzero(state.q) == 12
    assert np.linalg.matrix_rank(state.y) == 4
    assert not np.diag(state.z).any()


def test_spca_net_moves_its_parameters_and_lowers_its_loss():
    plain, trained, shared = (
        SPCANet(k=10, n_components=3, penalty=0.25, **params).fit(low_rank_table())
        for params in ({"steps": 0}, {}, {"shared": True})
    )
    assert trained.objective_[0] == plain.objective_[0]
    assert trained.objective_.min() < plain.objective_[0] - 0.01
    # The last stage's λ and μ act after its W, so nothing can train them.
    assert np.abs(np.log(trained.parameters_ / plain.parameters_))[:-1].max(axis=0).min() > 0.2
    assert np.ptp(trained.parameters_, axis=0).min() > 0
    assert not np.ptp(shared.parameters_, axis=0).any()


def test_each_greedy_choice_is_the_best_by_direct_computation():
    x, target = low_rank_table(), low_rank_table()[:, :3] + low_rank_table(columns=3, seed=1)

    def alignment(columns):
        ours, theirs = x[:, columns] @ x[:, columns].T, target @ target.T
        return np.sum(ours * theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs)

    order, history = align(x, target, 5, math.inf)
    assert sorted(order) == list(range(25))
    alone = np.array([alignment([j]) for j in range(25)])
    strong = set(np.flatnonzero(alone >= 0.4 * alone.max()))
    assert set(order[: len(strong)]) == strong
    for count, value in enumerate(history):
        assert value == pytest.approx(alignment(order[: count + 1]))
        assert value == pytest.approx(
            max(alignment([*order[:count], j]) for j in strong - set(order[:count]))
        )


def test_the_laplacian_score_prefers_a_column_that_follows_the_neighbours():
    along = np.linspace(0, 10, 100)
    scores = smoothness(np.column_stack([along, 0.01 * (-1) ** np.arange(100)]), 2)
    assert scores[0] > 0.99
    assert scores[1] < -0.9


def test_the_udfs_matrix_is_positive_and_ignores_a_shift():
    local = local_discrimination(low_rank_table(), 5).toarray()
    np.testing.assert_allclose(local.sum(axis=1), 0, atol=1e-12)
    assert np.linalg.eigvalsh(local)[1] > 0


def test_without_a_penalty_the_reweighted_solver_finds_the_lowest_eigenvectors():
    diagonal = np.arange(1.0, 26.0)
    start = polar(np.random.default_rng(0).normal(size=(25, 3)))
    _, history = minimise(
        lambda w: diagonal[:, None] * w, diagonal, start, weight=0, power=1, deadline=math.inf
    )
    assert history[-1] == pytest.approx(1 + 2 + 3, abs=1e-2)
