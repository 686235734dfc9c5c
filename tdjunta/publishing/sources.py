"""Read a book's pages."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from jupytext.myst import MystMetadataParsingError, myst_to_notebook
from nbformat import NotebookNode, ValidationError
from sphinx.util.matching import patfilter
from sphinx_external_toc.parsing import MalformedError, parse_toc_data

import tdjunta
from tdjunta._objects.checks import suggestion
from tdjunta.publishing import files
from tdjunta.publishing.errors import BuildError

Outputs = list[list[NotebookNode]]  # one list for each code cell
Claims = dict[str, dict[str, str]]  # by label

_LIBRARIES = ("matplotlib", "numba", "numpy", "pandas", "scipy", "torch")


@dataclass
class Check:
    """A cell that the ledger counts. Cells go by their index among the page's code cells."""

    cell: int
    labels: list[str]
    controls: list[int] = field(default_factory=list)


@dataclass(eq=False)
class Page:
    """A Markdown page. One with code cells is a chapter."""

    path: PurePosixPath  # from the book's root, such as book/foundations/walk.md
    text: str
    notebook: NotebookNode
    checks: list[Check] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The short name, such as foundations/walk."""
        return str(self.path.relative_to("book").with_suffix(""))

    @property
    def code(self) -> list[NotebookNode]:
        return [cell for cell in self.notebook.cells if cell.cell_type == "code"]

    def tagged(self, tag: str) -> list[NotebookNode]:
        return [cell for cell in self.code if tag in cell.metadata.get("tags", [])]

    def locate(self, cell: NotebookNode) -> str:
        """Where a code cell is, for an error message."""
        line = self.notebook.metadata.source_map[self.notebook.cells.index(cell)]
        return f"{self.path}:{line}: cell {self.code.index(cell) + 1}"

    def insert(self, cell: NotebookNode, *, beside: NotebookNode, after: bool) -> None:
        """Add a cell that is not in the file. Messages give it its neighbour's line."""
        index = self.notebook.cells.index(beside)
        lines = self.notebook.metadata.source_map
        lines.insert(index + after, lines[index])
        self.notebook.cells.insert(index + after, cell)

    def replace(self, old: str, new: str) -> None:
        """Change the prose, for this build alone."""
        self.text = self.text.replace(old, new)
        for cell in self.notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = cell.source.replace(old, new)


@dataclass
class Book:
    """A folder with _config.yml, _toc.yml and book/."""

    root: Path
    config: dict[str, Any]
    pages: list[Page]
    files: dict[str, bytes]  # everything under book/, by its path from the root
    claims: Claims = field(default_factory=dict)  # those of the ledger
    cards: list[str] = field(default_factory=list)  # the GPUs that its chapters may use
    solutions: bool = True  # whether this edition has them
    pdf: bool = False  # whether the site comes with one

    @property
    def chapters(self) -> list[Page]:
        return [page for page in self.pages if page.code]

    @property
    def has_results(self) -> bool:
        """Whether the book stores results of its own. If not, chapters read the package's."""
        return (self.root / "book/results").is_dir()

    @cached_property
    def package(self) -> dict[str, bytes]:
        """The files of the package that the chapters import, with any results that it lends."""
        stored = {} if self.has_results else files.read_files(tdjunta._root(), "book/results")
        code = files.read_files(tdjunta._PACKAGE.parent, tdjunta._PACKAGE.name)
        return code | {f"tdjunta/_book/{name}": data for name, data in stored.items()}

    @cached_property
    def software(self) -> str:
        """A digest of the package, and of the versions of what it computes with."""
        versions = [d.version for name in _LIBRARIES for d in metadata.distributions(name=name)]
        return files.digest(sys.version, versions, self.package)

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: files.digest(data) for name, data in self.files.items()}

    def inputs(self, page: Page) -> dict[str, bytes]:
        """The files that a chapter runs among. It can read no other, so the cache misses none.

        Pages, bibliographies and _static are among them only if the code mentions them.
        """
        code = "\n".join(cell.source for cell in page.code)
        modules = (data for name, data in self.files.items() if name.endswith(".py"))
        static = "_static" in code or any(b"_static" in module for module in modules)

        def is_input(name: str) -> bool:
            if name.endswith((".md", ".rst", ".bib")):
                return Path(name).name in code or f"*{Path(name).suffix}" in code
            return static or "/_static/" not in name

        return {name: data for name, data in self.files.items() if is_input(name)}

    def select(self, names: Sequence[str]) -> list[Page]:
        """The pages with these stems or paths; every chapter if there are no names."""
        return [self._find(name) for name in names] or self.chapters

    def _find(self, name: str) -> Page:
        wanted = re.sub(r"\.(md|ipynb)$", "", Path(name).as_posix())
        on_disk = Path(f"{wanted}.md").resolve()
        found = [page for page in self.pages if wanted in (page.name, f"book/{page.name}")] or [
            page
            for page in self.pages
            if wanted == page.path.stem or on_disk == (self.root / page.path).resolve()
        ]
        if len(found) > 1:
            raise ValueError(f"chapter {name!r} could be {' or '.join(p.name for p in found)}")
        if not found:
            stems = (page.path.stem for page in self.pages)
            raise ValueError(f"no chapter is named {name!r}{suggestion(Path(wanted).name, stems)}")
        return found[0]


def read_book(root: Path) -> Book:
    """Read the pages that _toc.yml lists, in its order. Paired notebooks are ignored."""
    found = files.read_files(root, "book")
    documents = [name.rpartition(".")[0] for name in found if name.endswith((".md", ".rst"))]
    try:
        entries = parse_toc_data(_read_yaml(root / "_toc.yml")).values()
    except MalformedError as error:
        raise ValueError(f"_toc.yml is malformed: {_one_line(error)}") from None
    names = []
    for entry in entries:
        names.append(name := re.sub(r"\.(md|rst|ipynb)$", "", entry.docname))
        if name not in documents:
            raise BuildError(f"_toc.yml lists {name}, but there is no {name}.md under book/")
        names += [name for glob in entry.child_globs() for name in patfilter(documents, glob)]
    pages = [_read_page(root, f"{n}.md") for n in dict.fromkeys(names) if f"{n}.md" in found]
    return Book(root, _read_yaml(root / "_config.yml"), pages, found)


def _read_page(root: Path, path: str) -> Page:
    try:
        text = (root / path).read_text("utf-8-sig")
        page = Page(PurePosixPath(path), text, myst_to_notebook(text, add_source_map=True))
    except (MystMetadataParsingError, ValidationError, yaml.YAMLError, UnicodeError) as error:
        raise BuildError(f"{path} cannot be read: {_one_line(error)}") from None
    for cell in page.tagged("skip-execution"):
        raise BuildError(f"{page.locate(cell)} is tagged skip-execution, but every cell must run")
    for cell in page.code:
        if "load" in cell.metadata:
            raise BuildError(f"{page.locate(cell)} uses :load:, but its code must be in the page")
    return page


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise ValueError(f"{path.name} is not valid YAML: {_one_line(error)}") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path.name} must hold keys and values, got {content!r}")
    return content


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
