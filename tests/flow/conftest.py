import pytest

from tests.flow.rig import Flow, GlobReader
from tests.unwrap.wrapping import PASSPHRASE


@pytest.fixture
def flow(world):
    return Flow(world, GPG_PASSPHRASE=PASSPHRASE)


@pytest.fixture
def glob_reader(world):
    """Fails the test if, at any moment, `parsed/` holds an `n` twice or a column in two types."""
    reader = GlobReader(world.storage)
    yield reader
    assert reader.faults == []
