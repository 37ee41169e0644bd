import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes into a file of the test's folder."""

    def write_file(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write_file
