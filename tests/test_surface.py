"""The public surface is kept for good. A name may be added to these lists, and never taken from them."""

from dataclasses import fields, is_dataclass
from pkgutil import resolve_name

import pytest
from typer.main import get_command

from autofs import AutoFS
from autofs.cli.app import app

EXPORTS = {
    "autofs": "AutoFS UserError load read_table run",
    "autofs.plugin": """Choice Column Constant Context Expression Float FormulaTransformer FrameTransformer Int
        Related Screen Spec UserError call check_plugin formula hookimpl name_of parse""",
}
MEMBERS = {
    "autofs:AutoFS": """fit fit_transform transform predict predict_proba score get_feature_names_out save forecast
        refit report""",
    "autofs.pipeline.pipeline:Pipeline": "features classes transform predict predict_proba save forecast",
    "autofs.hookspecs": "representation selector evaluator",
    "autofs.plugin:Spec": """name estimator space params description input kinds tasks cost needs_target
        needs_time needs_related needs_horizon needs_network only_where_named is_floor is_linear
        learns_nothing stage api""",
    "autofs.plugin:Context": """task kinds metric target classes description descriptions time group gap related graph
        weights unlabelled held_out final deadline seconds_left pace scratch warn count progress forecast
        objective is_linear zones""",
    "autofs.plugin:Related": "frame kinds keys time to many timed",
    "autofs.plugin:Float": "low high log default",
    "autofs.plugin:Int": "low high log default",
    "autofs.plugin:Choice": "values",
    "autofs.plugin:Column": "name table",
    "autofs.plugin:Constant": "value",
    "autofs.plugin:Screen": "columns select scores values admit once most_used",
    "autofs.plugin:FrameTransformer": "learn compute fit fit_transform transform get_feature_names_out",
    "autofs.plugin:FormulaTransformer": "choose",
    "autofs_plugins.dscofs": "DSCOFS",
    "autofs_plugins.dscofs_cl": "DSCOFSCL",
    "autofs_plugins.spca_net": "SPCANet",
    "autofs_plugins.graph_align": "GraphAlign",
    "autofs_plugins.switchtab": "SwitchTab",
    "autofs_plugins.llm4fs": "LLM4FS",
}
COMMANDS = {
    "autofs": "--version",
    "autofs fit": """--target --out --budget --trials --task --metric --drop --time --group --max-features --use
        --seed --jobs --cluster --set --series --horizon --plugins""",
    "autofs run": "--out --jobs --cluster --set",
    "autofs refit": "--out --without --related --database --jobs --set",
    "autofs transform": "--out --set --related --database --history --keep --plugins",
    "autofs predict": "--out --set --related --database --history --keep --plugins",
    "autofs forecast": "--out --set --related --database --history --plugins",
    "autofs inspect": "--target --json --task --drop --time --group --set --series --horizon",
    "autofs select": "--method --k -k --target --task --drop --seed --set",
    "autofs compare": "--out --set",
    "autofs export": "--to --dialect --predict --keep --plugins",
    "autofs report": "",
    "autofs plugins": "--json",
    "autofs plugins new": "--kind --out",
    "autofs plugins check": "--set",
}


@pytest.mark.parametrize("place", [*EXPORTS, *MEMBERS])
def test_no_public_name_disappears(place):
    owner, names = resolve_name(place), set((EXPORTS | MEMBERS)[place].split())
    declared = {field.name for field in fields(owner)} if is_dataclass(owner) else set()
    assert not {name for name in names - declared if not hasattr(owner, name)}
    if place in EXPORTS:
        assert names <= set(owner.__all__)


def test_no_parameter_of_the_estimator_disappears():
    names = "budget trials task metric use drop time group max_features seed jobs settings series horizon model cv"
    assert set(names.split()) <= AutoFS().get_params().keys()


@pytest.mark.parametrize("words", COMMANDS)
def test_no_command_or_flag_disappears(words):
    command = get_command(app)
    for word in words.split()[1:]:
        command = command.commands[word]
    assert set(COMMANDS[words].split()) <= {flag for parameter in command.params for flag in parameter.opts}
