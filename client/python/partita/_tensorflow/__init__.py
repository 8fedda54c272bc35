"""All that needs TensorFlow. Only `register` imports it."""

import importlib.util

if importlib.util.find_spec("tensorflow") is None:
    raise ModuleNotFoundError(
        "register needs TensorFlow; calling a function that is registered does not",
        name="tensorflow",
    )
