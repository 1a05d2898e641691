"""How formulas speak of the target's transform.

A block of formulas may mark one feature as the target's base, with ``shift_by`` or ``log_shift_by``, and one as its
level, with ``scale_by``. ``relative(x)`` puts a feature in the same scale. With no mark it is ``x``.
"""

from collections.abc import Sequence

from autofs.language.tree import Call, Expression, call

MARKS = ("shift_by", "log_shift_by", "scale_by")


def is_mark(node: Expression) -> bool:
    return isinstance(node, Call) and node.op in MARKS


def spelt_out(nodes: Sequence[Expression]) -> list[Expression]:
    """The expressions without marks, and with ``relative`` in terms of the marked ones among them."""
    marked = {node.op: node.args[0] for node in nodes if isinstance(node, Call) and node.op in MARKS}

    def logarithm(node: Expression) -> Expression:
        return call("log", call("add", node, 1))

    def spelt(node: Expression) -> Expression:
        if not isinstance(node, Call):
            return node
        if node.op not in (*MARKS, "relative"):
            return Call(node.op, tuple(map(spelt, node.args)))
        value = spelt(node.args[0])
        if node.op != "relative":
            return value
        if "log_shift_by" in marked:
            return call("subtract", logarithm(value), logarithm(marked["log_shift_by"]))
        value = call("subtract", value, marked["shift_by"]) if "shift_by" in marked else value
        return call("divide", value, marked["scale_by"]) if "scale_by" in marked else value

    return [spelt(node) for node in nodes]
