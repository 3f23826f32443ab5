"""The manual's examples and the vignettes run, and every public name is documented."""

import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import iprior as ipr

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
VIGNETTES = sorted(ROOT.glob("vignettes/[!_]*.py"))
EXTRAS = "matplotlib sklearn arviz_base arviz_stats xarray joblib tqdm dask polars statsmodels"


def examples(page):
    """Each block, after blank lines that make a traceback's line numbers those of the page."""
    text = page.read_text(encoding="utf-8")
    blocks = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield tmp_path
    plt.close("all")


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, elsewhere):
    namespace = {"__name__": "__main__"}
    for block in examples(page):
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", VIGNETTES, ids=lambda script: script.name)
def test_vignette_runs(script, elsewhere, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script), str(elsewhere / "output")])
    monkeypatch.syspath_prepend(script.parent)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip()
    assert {path.name for path in elsewhere.iterdir()} <= {"output"}


def public_names():
    for module in (ipr, ipr.datasets, ipr.sklearn):
        for name in dir(module):
            value = getattr(module, name)
            defined = inspect.isfunction(value) or inspect.isclass(value)
            if (
                defined
                and name[0] != "_"
                and (module is ipr or value.__module__ == module.__name__)
            ):
                yield name, value


def test_every_public_name_has_a_docstring_with_an_example():
    found = dict(public_names())
    assert {"fit", "load", "IPriorRegressor", "DataError"} <= found.keys()
    assert [name for name, value in found.items() if not value.__doc__] == []
    # The family of errors and warnings shares one example, that of its root.
    shared = [n for n, v in found.items() if inspect.isclass(v) and issubclass(v, Exception)]
    shared.remove("IpriorError")
    assert [n for n, v in found.items() if n not in shared and ">>> " not in v.__doc__] == []


def test_importing_and_fitting_load_no_extra():
    script = f"""
import sys
import iprior as ipr
names = [getattr(ipr, name) for name in ipr.__all__]
print(ipr.fit("accel ~ fbm(times)", ipr.datasets.load("mcycle")).summary(), file=sys.stderr)
print([extra for extra in {EXTRAS.split()} if extra in sys.modules])
"""
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    assert result.stdout.strip() == "[]", result.stderr


def test_the_readme_shows_the_real_summary():
    fit = ipr.fit("accel ~ fbm(times)", data=ipr.datasets.load("mcycle"))
    assert f"```text\n{fit.summary()}\n```" in PAGES[0].read_text(encoding="utf-8")
