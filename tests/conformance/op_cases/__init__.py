"""The table of op cases: the CASES of every module in this folder."""

import importlib
import pkgutil


def all_cases():
    for module in pkgutil.iter_modules(__path__):
        for case in getattr(importlib.import_module(f"{__name__}.{module.name}"), "CASES", ()):
            yield module.name, case
