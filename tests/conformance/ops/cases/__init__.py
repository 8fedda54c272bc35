"""The table of op cases: the CASES of every module below this folder."""

import importlib
import pkgutil


def all_cases():
    """Gives each case with the name of its module, such as "elementwise"."""
    for module in pkgutil.walk_packages(__path__, prefix=f"{__name__}."):
        for case in getattr(importlib.import_module(module.name), "CASES", ()):
            yield module.name.rpartition(".")[2], case
