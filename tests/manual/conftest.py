from contextlib import closing

import pytest

from tests.manual.terminal import Terminal


@pytest.fixture
def terminal(tmp_path):
    with closing(Terminal(tmp_path)) as opened:
        yield opened
