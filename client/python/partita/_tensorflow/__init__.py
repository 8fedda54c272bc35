"""The modules that need TensorFlow. Only `register` imports them."""

import importlib.util

if importlib.util.find_spec("tensorflow") is None:
    raise ModuleNotFoundError(
        "register needs TensorFlow; calling a function that is registered does not",
        name="tensorflow",
    )
