import pytest

import iprior as ipr


@pytest.fixture(scope="package")
def mcycle():
    """Draws with the default settings."""
    return ipr.fit("accel ~ fbm(times)", ipr.datasets.load("mcycle")).sample(seed=1)
