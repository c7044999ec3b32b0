"""Every Python loads a module of this name at its start. This one loads the probe for unittest."""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

if "rolemux_order" not in sys.modules:  # The module that this one hides may load this one again.
    order = import_module("rolemux_order")
    if order.is_on():
        import_module("rolemux_unittest")
    hidden = PathFinder.find_spec("sitecustomize", sys.path[sys.path.index(order.FOLDER) + 1 :])
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))
