"""One function for each command. `_commands.pyi` has their types."""

from ._functions import define_all

_FUNCTIONS = define_all()
globals().update(_FUNCTIONS)
__all__ = list(_FUNCTIONS)
