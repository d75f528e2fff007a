import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Every test runs in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "PAGER", "LESS", "DEBUGINFOD_URLS"):
        monkeypatch.delenv(name, raising=False)
