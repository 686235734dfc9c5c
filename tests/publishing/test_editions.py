"""Building one chapter, side by side, for students, and on paper."""

import re
import shutil
import subprocess
import threading
from zipfile import ZipFile

import pytest

from tdjunta.publishing import BuildError

PLOT = """```{code-cell} ipython3
---
tags: [hide-input]
mystnb: {figure: {name: plot, caption: "A line. *Stored.*"}}
---
import matplotlib.pyplot as plt
import numpy as np
from myst_nb import glue
from tdjunta import plots
plots.use_style()
glue("small", np.float64(4.9e-5), display=False)
plt.plot([0, 1], [2, 3.5], label="folded-code")
plots.show({"d": [0, 1], "samples": [2, 3.5], "learned": [True, False]})
```"""
BOXES = [
    ":::{admonition} Lemma 5 (short)\n:class: theorem\n:name: equation-7\n$$x = 1 \\tag{7}$$\n:::",
    ":::{admonition} Exercise 1\n:class: exercise\nWhy {glue:text}`small:.1e`?\n:::",
    ":::{admonition} Solution\n:class: solution dropdown\nSecret words.\n:::",
    "```{code-cell} ipython3\n:tags: [hide-cell]\nprint('Secret' + 'output')\n```",
    "## Afterwards",
]
SOLUTIONS = [
    "- A list.\n\n  :::{admonition} Answer\n  :class: solution\n  Secret in a list.\n  :::",
    "```{code-cell} ipython3\n:tags: [hide-cell]\n# Secret after a list\n```",
    "```{admonition} Answer\n---\nclass: dropdown solution\n---\nSecret under YAML.\n```",
    "::: {admonition} Answer\n:class: solution\nSecret after a space.\n:::",
    "> ~~~{tip}\n> :class: solution\n> Secret in a quote.\n> ~~~",
    ":::{admonition} Answer\n:class: solution\nSee[^a][^b].\n\n[^a]: Secret in a note.\n:::",
    "Also[^b].\n\n[^b]: A shared note.",
    ":::{dropdown} Answer\n:class-container: solution\nSecret in a dropdown.\n:::",
    "````markdown\n:::{admonition} Sample\n:class: solution\nOnly an example.\n:::\n````",
    "```{code-cell} ipython3\n:tags: [hide-cell]\n# No answer\n```",
]
needs_tex = pytest.mark.skipif(
    not all(map(shutil.which, ["xelatex", "latexmk", "rsvg-convert", "pdftotext"])),
    reason="needs TeX and poppler",
)


@pytest.fixture
def course(book):
    book.use_real_configuration()
    book.write("book/refs.bib", "")
    book.page("index", "See {numref}`plot` and [the lemma](#equation-7).")
    book.page("one", PLOT, *BOXES)
    return book


def everything(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and "_static" not in path.parts]
    with ZipFile(next(folder.glob("*.whl"))) as wheel:
        book = [wheel.read(name) for name in wheel.namelist() if "/_book/" in name]
    return b"".join([*book, *(path.read_bytes() for path in files if path.suffix != ".whl")])


def test_only_the_named_chapter_runs_and_links_to_the_others_resolve(course):
    course.page("two", course.cell("print(6 * 7)"), "See {numref}`plot`.")
    site = course.build("two", only=True).parent
    assert [path.parent.name for path in course.out.glob(".tdjunta/cache/*/*.json")] == ["two.md"]
    assert 'href="one.html#plot"' in (site / "book/two.html").read_text("utf-8")
    assert "did not execute this chapter" in (site / "book/one.html").read_text("utf-8")


@pytest.mark.parametrize(("wrong", "name"), [({"only": True}, "only"), ({"jobs": 0}, "jobs")])
def test_a_wrong_option_is_named(book, wrong, name):
    with pytest.raises(ValueError, match=name):
        book.build(**wrong)


def test_chapters_run_side_by_side_and_a_failure_keeps_its_neighbour(book, no_sphinx, monkeypatch):
    both, ran = threading.Barrier(2, timeout=60), []

    def execute(kernels, page):
        ran.append(page.name)
        both.wait()
        if page.name == "one":
            raise BuildError("one failed")
        return [[]]

    monkeypatch.setattr("tdjunta.publishing._execute.kernel.Kernels.execute", execute)
    for name in "one", "two":
        book.page(name, book.cell("x = 1"))
    with pytest.raises(BuildError, match="one failed"):
        book.build(jobs=2)
    assert sorted(ran) == ["one", "two"]
    assert [path.parent.name for path in book.out.rglob("*.json")] == ["two.md"]


def test_a_label_on_two_pages_fails_the_build(book):
    for name in "one", "two":
        book.page(name, BOXES[0])
    with pytest.raises(BuildError, match=r"two\.md.*duplicate label equation-7.* book/one"):
        book.build()


def test_a_cell_that_loads_its_code_is_refused(book, executed):
    book.page("one", "```{code-cell} ipython3\n:load: beside.py\n```")
    with pytest.raises(BuildError, match=r"one\.md:\d+: cell 1 uses :load:"):
        book.build()


def test_the_student_edition_has_no_trace_of_a_solution(course):
    address = "https://example.org/book.git"
    config = (course.root / "_config.yml").read_text("utf-8")
    course.write("_config.yml", config.replace('url: ""', f"url: {address}"))
    course.write("book/results/run.npz", "stored")
    course.page("one", PLOT, *BOXES, *SOLUTIONS)
    site = course.build(solutions=False).parent
    page = (site / "book/one.html").read_text("utf-8")
    assert b"secret" not in everything(site).lower()
    assert "Afterwards" in page and 'href="#exercise-1"' in page
    assert "4.9\u00a0×\u00a010<sup>−5</sup>" in page
    assert f'href="{address}"' in page and "book.pdf" not in page
    notebook = (site / "_sources/book/one.ipynb").read_text("utf-8")
    for kept in "Only an example", "No answer", "A shared note":
        assert kept in page and kept in notebook
    (table,) = site.glob("_downloads/*/plot.csv")
    assert table.parent.name in page
    assert table.read_text() == "d,samples,learned\n0,2,True\n1,3.5,False\n"


def test_the_student_edition_refuses_a_link_to_a_solution(book):
    book.page("one", ":::{admonition} Solution\n:class: solution\n:name: answer\nSecret.\n:::")
    book.page("two", "[See](#answer)")
    with pytest.raises(BuildError, match=r"two\.md.*answer"):
        book.build(solutions=False)


def test_without_tex_one_line_says_what_to_install(course, executed, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ValueError, match=r"^[^\n]*apt install texlive-xetex[^\n]*$"):
        course.build(pdf=True)
    assert not executed


@needs_tex
def test_the_pdf_has_vector_plots_and_its_solutions_at_the_back(course):
    site = course.build(pdf=True).parent
    pdf = course.out / "book.pdf"
    assert pdf.read_bytes() == (site / "book.pdf").read_bytes()
    assert 'href="../book.pdf"' in (site / "book/one.html").read_text("utf-8")
    pages = subprocess.check_output(["pdftotext", pdf, "-"], encoding="utf-8").split("\f")
    text = "".join(pages)
    assert "(7)" in text and "Plot 1" in text
    sheet = str(next(number for number, page in enumerate(pages, 1) if "A line." in page))
    command = ["pdftocairo", "-svg", "-f", sheet, "-l", sheet, pdf, "-"]
    drawing = subprocess.check_output(command, encoding="utf-8")
    assert "<image" not in drawing and re.search(
        r"rgb\(0%, ?44\.\d+%, ?69\.\d+%\)", drawing
    )  # blue
    assert "import" not in text and "Figure size" not in text
    assert text.index("Afterwards") < text.index("Secret words") < text.index("Secretoutput")
    number = text.partition("Solution on page ")[2].partition(".")[0]
    (back,) = (page for page in pages if "Secret words" in page)
    assert number in back.split()


@needs_tex
def test_paper_keeps_the_sites_numbers_and_colours_and_nothing_leaves_its_box(course):
    def plot(caption, tag):
        return (
            PLOT.replace("name: plot", f"name: {caption}")
            .replace("A line", caption)
            .replace("hide-input", tag)
            .replace("small", caption)
        )

    wide = " + ".join(f"x_{{{i}}}" for i in range(60))
    tall = "\\\\".join(["&x = \\frac{1}{2}"] * 6)
    course.page(
        "two",
        f":::{{admonition}} Lemma 1\n:class: theorem\n:name: lemma-1\n$${wide} \\tag{{1}}$$\n:::",
        course.cell("assert 1", "check:lemma-1", "hide-input"),
        'A <span style="color:#D55E00">■</span> key.',
        BOXES[2],
        plot("solved", "hide-cell"),
        plot("last", "hide-input"),
        ":::{admonition} Proof\n:class: proof\n" + f"Next,\n\n$${tall}$$\n\n" * 30 + ":::",
        header="claims: [{label: lemma-1, title: Lemma 1, verdict: holds, note: So.}]",
    )
    course.page("ledger", "<!-- ledger: all -->", header="ledger: {all: rest}")
    course.build(pdf=True)

    def read(*options):
        return subprocess.check_output([*options, course.out / "book.pdf", "-"], encoding="utf-8")

    text = " ".join(read("pdftotext").split())
    assert re.findall(r"Plot (\S+): (\w+)", text) == [("1", "A"), ("3", "last"), ("2", "solved")]
    assert "Its code is in the chapter’s notebook." in text
    words = re.findall(r'xMax="([\d.]+)" yMax="([\d.]+)">([^<]*)<', read("pdftotext", "-bbox"))
    assert max(float(right) for right, _, _ in words) < 595.3 - 67  # A4, less the margin
    assert max(float(low) for _, low, word in words if word == "=") < 841.9 - 67
    sheets = read("pdftotext").split("\f")
    sheet = str(next(number for number, page in enumerate(sheets, 1) if "key." in page))
    drawing = read("pdftocairo", "-svg", "-f", sheet, "-l", sheet)
    assert re.search(r"rgb\(83\.\d+%, ?36\.\d+%, ?0%\)", drawing)  # vermilion
