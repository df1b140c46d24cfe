import pytest

from tests.status.desk import Desk


@pytest.fixture
def desk(world):
    return Desk(world)
