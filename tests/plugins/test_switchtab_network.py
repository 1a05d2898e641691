import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs_plugins.switchtab import SwitchTab, batches, columns, network, training, waves
from autofs_plugins.switchtab.columns import Cells
from benchmarks.switchtab.decoupling import swap_ratios


def parts(encoder="mlp"):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"a": rng.normal(size=60), "b": rng.random(60), "c": rng.choice([*"xyz"], 60)})
    coding = columns.learn_coding(frame)
    shape = network.Shape(encoder, 8, 3, 2, 1)
    weights = network.stack([network.initial_weights(coding, shape, rng) for _ in range(2)])
    cells = coding.encode(frame)
    given = network.network_input(cells, coding)
    both = Cells(np.stack([given.numbers] * 2), np.stack([given.codes] * 2))
    return network.members_of(weights, [0, 1]), both, network.clean_rows(cells, coding)


@pytest.mark.parametrize("encoder", ["mlp", "transformer"])
def test_torch_and_numpy_compute_the_same_network(encoder):
    w, cells, _ = parts(encoder)
    tensors = {name: torch.tensor(value) for name, value in w.items()}
    z = network.encode(training.TORCH, tensors, Cells(torch.tensor(cells.numbers), torch.tensor(cells.codes)))
    np.testing.assert_allclose(z.numpy(), network.encode(network.NUMPY, w, cells), atol=1e-12)


def test_the_loss_has_the_two_recovered_and_the_two_switched_terms():
    ops, (w, cells, clean) = network.NUMPY, parts()
    z = network.encode(ops, w, cells)
    (m1, m2), (s1, s2) = (np.split(network.project(ops, w, z, p), 2, axis=2) for p in ("mutual", "salient"))
    x1, x2 = np.split(clean, 2, axis=1)
    terms = [
        ((x - network.decode(ops, w, m, s)) ** 2).mean(axis=(1, 2))
        for x, m, s in [(x1, m1, s1), (x2, m2, s2), (x1, m2, s1), (x2, m1, s2)]
    ]
    np.testing.assert_allclose(network.reconstruction_loss(ops, w, z, clean, True), sum(terms))
    np.testing.assert_allclose(network.reconstruction_loss(ops, w, z, clean, False), sum(terms[:2]))


def test_switching_is_what_moves_a_rows_identity_into_its_salient_part():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_200, 3)) @ rng.normal(size=(3, 12))

    def growth(switching):
        model = SwitchTab(width=32, switching=switching, max_epochs=25, random_state=0).fit(X)
        return swap_ratios(model, X)

    switched = growth(True)
    assert switched["other_salient"] >= 3 and switched["other_mutual"] <= 1.5
    assert growth(False)["other_mutual"] > 1.5


def test_corruption_draws_its_share_of_cells_from_their_own_column():
    block = np.arange(20_000).reshape(4, 5_000)
    corrupted = network.corrupt(Cells(block * 1.0, block), 0.3, np.random.default_rng(0))
    for result in (corrupted.numbers, corrupted.codes):
        assert np.mean(result != block) == pytest.approx(0.3, abs=0.02)
        np.testing.assert_array_equal(result // 5_000, block // 5_000)


def test_a_pass_draws_every_row_once_even_in_blocks(monkeypatch):
    monkeypatch.setattr(batches, "SHUFFLE_ROWS", 16)
    mask = np.random.default_rng(0).random(500) < 0.3
    shuffle = batches.Shuffle(mask, np.random.default_rng(0))
    first, second = shuffle.draw(mask.sum()), shuffle.draw(mask.sum())
    assert sorted(first) == sorted(second) == np.flatnonzero(mask).tolist()
    assert first.tolist() != second.tolist()


def test_a_fine_map_gets_plane_waves_and_a_smooth_target_none():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-2, 2, (4, 8_000)), rng.normal(0, 0.3, 8_000)
    fine = waves.measure_detail(x, np.sin(9 * x[1]) * np.sin(9 * x[3]) + np.sin(20 * x[0]) / 2 + noise, 0)
    assert np.flatnonzero(fine.paired).tolist() == [1, 3]
    assert fine.alone[0] > 10 and fine.alone[2] == waves.SMOOTH
    assert not waves.measure_detail(x, (x[1] * x[3] + noise > 0) * 1.0, 2).paired.any()


cell = st.none() | st.floats()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(cell, min_size=1, max_size=12), st.lists(cell, min_size=1, max_size=6))
def test_any_numbers_are_encoded_finite_bounded_and_in_order(seen, new):
    coding = columns.learn_coding(pl.DataFrame({"x": pl.Series(seen, dtype=pl.Float64)}))
    values = pl.Series(new, dtype=pl.Float64).sort()
    encoded = coding.encode(pl.DataFrame({"x": values})).numbers[0]
    assert (np.abs(encoded) <= columns.BOUND).all()
    assert (np.diff(encoded[np.isfinite(values.to_numpy())]) >= -1e-12).all()


def test_rare_and_unseen_values_share_a_code_and_a_blank_has_its_own():
    coding = columns.learn_coding(pl.DataFrame({"c": ["a"] * 5 + [None] * 4 + ["rare"]}))
    assert coding.encode(pl.DataFrame({"c": ["a", None, "rare", "new"]})).codes.tolist() == [[1, 2, 0, 0]]
