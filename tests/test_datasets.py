import re
from pathlib import Path

import pytest

import iprior as ipr

FOLDER = Path(__file__).parents[1] / "datasets"


def test_the_catalog_the_files_and_their_credits_agree():
    credits = re.findall(r"^\| `(\w+)\.csv` \| (\d+) ", (FOLDER / "README.md").read_text(), re.M)
    rows = ipr.datasets.catalog()["rows"].to_dict()
    assert rows == {name: int(count) for name, count in credits}
    assert rows.keys() == {path.stem for path in FOLDER.glob("*.csv")}
    assert not any(ipr.datasets.load(name).isna().any(axis=None) for name in rows)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(ipr.OptionError, match="Did you mean 'mcycle'"):
        ipr.datasets.load("mcyle")
