import pkgutil
from importlib import import_module

import pytest

import extractor


@pytest.fixture(autouse=True, scope="session")
def _same_examples_in_any_order():
    """Import the whole product, so that a property test draws the same examples whichever tests ran before.

    Even with `derandomize`, Hypothesis mixes in the constants of every local module that is imported by then.
    """
    for module in pkgutil.walk_packages(extractor.__path__, "extractor."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
