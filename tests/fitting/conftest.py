import pytest

from tests.fitting.cells import Cell, fr3


@pytest.fixture
def cell(tmp_path):
    return Cell(*fr3(tmp_path))
