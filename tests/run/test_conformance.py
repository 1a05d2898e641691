"""The check passes every bundled plugin, and names the fault of each faulty one."""

import pytest
from model_server import ModelServer, by_table, private_environment  # noqa: F401
from running import autofs

from autofs.conformance.contract import findings
from autofs.plugin import check_plugin
from autofs.registry import installed

BUNDLED = [name for name, plugin in installed().plugins.items() if plugin.package == "autofs"]
# The contract does not depend on how long a method trains.
BRIEFLY = {
    "switchtab": {"max_epochs": 2, "width": 8, "repeats": 1},
    "dscofs_cl": {"max_iter": 5},
    "spca_net": {"steps": 2, "stages": 2},
    "embedding": {"model": "sentence-transformers/all-MiniLM-L6-v2"},
    "chronos": {"model": "amazon/chronos-bolt-tiny"},
    "lightgbm": {"n_estimators": 20},
}


def proposer(_):
    return {"features": [{"name": "ratio", "reason": "It is periodic.", "formula": "a / b"}]}


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_plugin_passes_every_check(name):
    plugin = installed().plugins[name]
    with ModelServer(by_table({"a": 0.9}, 0.1) if plugin.role == "selector" else proposer) as server:
        served = {"model": "deepseek/deepseek-flash", "api_base": server.url}
        few = {"max_features": 3} if "max_features" in plugin.spec.space else {}
        found = check_plugin(name, served if name.startswith("llm") else BRIEFLY.get(name, few))
    assert [finding for finding in found if finding.status != "passed"] == []


def test_a_plugin_that_needs_the_network_is_not_fitted_unasked():
    ran = autofs("plugins", "check", "llm4fs")
    assert ran.code == 0
    assert "passed   cloning" in ran.out and "skipped  fitting: It needs the network" in ran.out


@pytest.mark.parametrize(
    ("name", "check", "words"),
    [
        ("leaky", "target leak", "leaks each training row's own target"),
        ("disguised", "target leak", "when the targets are nudged"),
        ("disguised_classes", "target leak", "targets that are pure noise"),
        ("faintly_leaky", "target leak", "fit_transform gives just what transform gives"),
        ("faintly_leaky_classes", "target leak", "fit on the other folds of cv"),
        ("batch_centred", "row independence", "depend on the other rows of its batch"),
        ("same_time", "target leak", "leaks"),
        ("unseeded", "seeding", "Take random_state"),
        ("meddling", "cloning", "store each argument"),
        ("misnamed", "cloning", "Did you mean 'column'?"),
        ("forgetful", "saving", "get_state must hold all"),
        ("brittle", "odd input", "KeyError: None (autofs_faulty.py, line"),
        ("narrow", "parameters", "With {'column': 99}"),
        ("absent", "loading", "Nowhere"),
        ("misspelt", "loading", "Did you mean 'representation'?"),
        ("defaulted", "loading", "one with a default is never passed"),
        ("greedy", "fitting", "at most k"),
        ("backwards", "fitting", "against a plain signal"),
        ("unnormalised", "fitting", "sum to 1"),
        ("batch_scaled", "row independence", "other rows of its batch"),
    ],
)
def test_a_fault_fails_its_own_check_and_no_other(stranger, name, check, words):
    stranger("faulty")
    failed = {finding.check: finding.message for finding in findings(name, {}) if finding.status == "failed"}
    assert list(failed) == [check]
    assert words in failed[check]


@pytest.mark.parametrize("name", ["cross_fitted", "left_to_the_core", "principal"])
def test_a_sound_stranger_passes(stranger, name):
    stranger("faulty")
    assert {finding.status for finding in check_plugin(name)} == {"passed"}


def test_a_plugin_that_makes_nothing_is_not_said_to_be_free_of_leaks(stranger):
    stranger("faulty")
    skipped = [finding.check for finding in check_plugin("barren") if finding.status == "skipped"]
    assert skipped == ["row independence", "target leak", "saving"]


def test_a_failure_fails_pytest_and_the_command(stranger):
    stranger("faulty")
    with pytest.raises(AssertionError, match="row independence: A row's features depend"):
        check_plugin("batch_centred")
    ran = autofs("plugins", "check", "leaky")
    assert ran.code == 1 and "FAILED   target leak" in ran.out
    assert autofs("plugins", "check", "narrow", "--set", "column=1").code == 0


def test_a_name_hidden_by_a_misspelt_hook_is_traced_to_it(stranger):
    stranger("faulty")
    ran = autofs("plugins", "check", "never_seen")
    assert ran.code == 2 and "there is no hook 'representations'" in ran.err
