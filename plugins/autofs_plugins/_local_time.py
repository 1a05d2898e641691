"""The time that a column's calendar parts are taken from."""

from autofs.plugin import Column, Constant, Context, Expression, call


def local_time(context: Context, name: str) -> Expression:
    """The column in its own time zone, if it came with one."""
    return (
        call("in_zone", Column(name), Constant(zone)) if (zone := context.zones.get(name)) else Column(name)
    )
