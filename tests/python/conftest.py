import pytest
from pictures import photos


@pytest.fixture
def folder(tmp_path):
    """30 photos in the classes a, b and c."""
    for name, content in photos(30).items():
        path = tmp_path / "données" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "données"
