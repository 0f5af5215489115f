import pytest

import followsuit as fs


@pytest.mark.parametrize("name", fs.__all__)
def test_every_public_name_imports(name):
    assert getattr(fs, name).__name__ == name
