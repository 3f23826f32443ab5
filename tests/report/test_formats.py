import pickle
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from wcwidth import wcswidth

from iprior.errors import OptionError
from iprior.report.blocks import p_value_columns
from iprior.report.table import Column, Line, Paragraph, Report, Table

LABELS = ["[1]", "a|b", "50%_x", "<b>", "λ", "*x*", "$a$ & #b", r"\x{y}^~", "1.500", "a--b", "é²"]
CJK = "反応時間"


def awkward(labels):
    count = len(labels)
    columns = [
        Column.significant(labels[1], [-1.5 * 100.0 ** (i - 6) for i in range(count)]),
        *p_value_columns("Pr(>|t|)", [10.0 ** (-2 * i) for i in range(count)]),
    ]
    table = Table(columns, labels, caption=labels[2], title=labels[3], notes=labels, rules=[5])
    return Report(Paragraph(*labels, heading=True), table, Paragraph(Line("{}: {}", labels[0], 2)))


class Texts(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_html_shows_labels_as_text():
    page = Texts(awkward([*LABELS, CJK])._repr_html_())
    assert "b" not in page.tags
    for label in [*LABELS, CJK]:
        assert page.texts.count(label) >= 3  # in the paragraph, its row and the notes


def test_markdown_shows_labels_as_text():
    labels = [*LABELS, CJK, "- item", "1. item", "# head", "===", "`c`", "![i](u)", "&amp;", "a\\"]
    page = Texts(MarkdownIt().enable("table").render(awkward(labels).to_markdown()))
    assert page.tags == {"p", "strong", "br", "table", "thead", "tbody", "tr", "th", "td"}
    for label in labels:
        assert page.texts.count(label) >= 3


def test_latex_escapes_what_it_would_read_as_markup():
    latex = awkward(LABELS).to_latex()
    for escaped in ["{[}1{]}", r"a\textbar{}b", r"50\%\_x", r"\textless{}b\textgreater{}", "-{}-"]:
        assert escaped in latex
    assert r"\lambda" in latex
    assert "λ" not in latex
    assert r"$-1.500{\times}10^{-12}$" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_large_tables_fit_their_pages(tmp_path):
    long = Table([Column.fixed("n", range(100), 0)], range(100), caption="Long", notes=["End"])
    wide = Table([Column.fixed(f"Model {i}", [1000.5 * i, -i]) for i in range(1, 25)], "ab")
    report = Report(*awkward(LABELS).blocks, long, wide)
    assert all(f"Model {i}" in report.to_latex() for i in range(1, 25))
    (tmp_path / "t.tex").write_text(report.to_latex(standalone=True), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout
    assert not re.search("Overfull|too large", run.stdout)


def test_a_split_latex_table_says_so_and_has_no_empty_rows():
    columns = [Column(f"Model number {i}", ("1", "2" * (i == 0))) for i in range(9)]
    first, second = Report(Table(columns, ["both", "first"], caption="C")).to_latex().split("\n\n")
    assert "first" in first
    assert "first" not in second
    assert "continued" in second
    assert Report(Table(columns[:6], "ab")).to_latex().count("toprule") == 1


def test_wide_characters_and_line_breaks_keep_rows_even():
    table = Table([Column.fixed("x", [1, 2, 3])], [CJK, "a\nb", "\x01"])
    lines = str(Report(table)).split("\n")
    assert len(lines) == 4
    assert len(set(map(wcswidth, lines))) == 1


def test_a_table_without_rows_renders():
    report = Report(Table([Column.fixed("Estimate", [])], []))
    for output in (str(report), report.to_markdown(), report.to_latex(), report.to_html()):
        assert "Estimate" in output


def test_save_picks_the_format_from_the_extension(tmp_path):
    report = pickle.loads(pickle.dumps(awkward([*LABELS, CJK])))
    expected = {
        "t.txt": str(report),
        "t.md": report.to_markdown(),
        "t.TEX": report.to_latex(),
        "t.html": report.to_html(standalone=True),
    }
    for name, content in expected.items():
        report.save(tmp_path / name)
        assert (tmp_path / name).read_text(encoding="utf-8") == content + "\n"
    with pytest.raises(OptionError, match=r"\.tex"):
        report.save(tmp_path / "t.docx")
    assert not (tmp_path / "t.docx").exists()
