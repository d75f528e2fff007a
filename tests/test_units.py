"""Runs the cmocka programs of unit/ and, in the sanitized build, the fuzzers of fuzz/."""

import importlib
from pathlib import Path

import pytest

from harness import BUILD, IS_SANITIZED, ROOT, run

pytestmark = pytest.mark.sanitized


def names(pattern):
    return sorted(path.stem for path in (ROOT / "tests").glob(pattern))


@pytest.mark.parametrize("name", names("unit/test_*.c"))
def test_unit(name):
    assert "PASSED" in run(BUILD / "tests" / name).stderr


if IS_SANITIZED:
    @pytest.mark.parametrize("name", names("fuzz/fuzz_*.c"))
    def test_fuzzer(name):
        """fuzz/NAME.py makes the seeds."""
        corpus = Path("corpus")
        corpus.mkdir()
        importlib.import_module(f"fuzz.{name}").write_seeds(corpus)
        done = run(BUILD / "tests" / name, "-seed=1", "-runs=20000", "-max_total_time=10", "-timeout=20",
                   "-rss_limit_mb=2048", "-malloc_limit_mb=512", corpus)
        assert "Done " in done.stderr
