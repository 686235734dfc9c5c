"""Tiny books, and stand-ins for the two slow steps where a test is about neither."""

import shutil
from pathlib import Path

import pytest

from tdjunta.publishing import build

ROOT = Path(__file__).parents[2]
CONFIG = "title: Tiny\nparse: {myst_enable_extensions: [colon_fence, dollarmath]}\n"


class TinyBook:
    """A book in a folder whose path has spaces, an accent and brackets."""

    def __init__(self, folder):
        self.root = folder / "mon café [1]"
        self.out = folder / "où ça sort"
        self.names = []
        self.write("_config.yml", CONFIG)
        self.page("index", "Welcome.")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def page(self, name, *parts, header=""):
        kernel = "kernelspec: {name: not-installed, display_name: Other, language: python}"
        top = f"---\njupytext: {{text_representation: {{format_name: myst}}}}\n{kernel}\n"
        if not any("{code-cell}" in part for part in parts):
            top = "---\nauthor: Nobody\n"
        self.write(f"book/{name}.md", "\n\n".join([f"{top}{header}\n---", "# Title", *parts, ""]))
        self.names += [name] * (name not in self.names)
        files = ", ".join(f"{{file: book/{name}}}" for name in self.names[1:])
        chapters = f"chapters: [{files}]\n" if files else ""
        self.write("_toc.yml", f"format: jb-book\nroot: book/index\n{chapters}")

    def use_real_configuration(self):
        shutil.copy(ROOT / "_config.yml", self.root)
        shutil.copytree(ROOT / "book/_static", self.root / "book/_static")

    @staticmethod
    def cell(code, *tags):
        return f"```{{code-cell}} ipython3\n:tags: [{', '.join(tags)}]\n{code}\n```"

    def build(self, *chapters, **options):
        return build(chapters, **{"source": self.root, "out": self.out} | options)

    @staticmethod
    def snapshot(folder):
        return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def book(tmp_path):
    return TinyBook(tmp_path)


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A small folder that the cache takes for the package's source."""
    folder = tmp_path / "checkout" / "tdjunta"
    folder.mkdir(parents=True)
    (folder / "junta.py").write_text("k = 1")
    monkeypatch.setattr("tdjunta._PACKAGE", folder)
    return folder


@pytest.fixture
def no_sphinx(monkeypatch, package):
    """Render a site of one file, which holds the pages' text."""

    def render(book, outputs, folder, reuse):
        (site := folder.work / "html").mkdir()
        (site / "index.html").write_text("".join(page.text for page in book.pages), "utf-8")
        return site

    monkeypatch.setattr("tdjunta.publishing._site.rendering.render", render)


@pytest.fixture
def executed(monkeypatch, no_sphinx):
    """Start no kernel. Maps each chapter that would have run to its code."""
    calls = {}

    def execute(kernels, page):
        calls[page.name] = "\n".join(cell.source for cell in page.code)
        return [[] for _ in page.code]

    monkeypatch.setattr("tdjunta.publishing._execute.kernel.Kernels.execute", execute)
    return calls
