import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def classical():
    """R's answers for the classical models."""
    return json.loads((Path(__file__).parent / "reference" / "classical.json").read_text())
