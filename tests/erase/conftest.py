from tests.flow.conftest import glob_reader

__all__ = ["glob_reader"]
