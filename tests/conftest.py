import json
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session")
def classical():
    """R's answers for the classical models."""
    return json.loads((Path(__file__).parent / "reference" / "classical.json").read_text())


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Parallel workers would otherwise each take every core."""
    with threadpool_limits(1):
        yield
