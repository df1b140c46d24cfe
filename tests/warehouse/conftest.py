import pytest

from tests.warehouse.rig import sandbox_rig


@pytest.fixture
def rig(box):
    return sandbox_rig(box)
