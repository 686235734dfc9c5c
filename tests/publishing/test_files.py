"""Copying the installed book, and building from it or from a copy."""

import os
import stat
from pathlib import Path

import pytest

from tdjunta.publishing import build, copy

SOURCES = {"_config.yml", "_toc.yml", "book/index.md", "book/one.md", "book/results/study.py"}


@pytest.fixture
def installed(book, tmp_path, monkeypatch):
    """A package that carries a tiny book, whose files are read-only."""
    code = "import sys, tdjunta as tj\nsys.path.append(str(tj.results_folder()))\nimport study"
    book.page("one", book.cell(f"{code}\nprint('It read', study.WHOSE)"))
    book.write("book/results/study.py", "WHOSE = 'the original'")
    for litter in ("one.ipynb", "__pycache__/a.pyc", ".ipynb_checkpoints/one.md"):
        book.write(f"book/{litter}", "")
    (tmp_path / "tdjunta").mkdir()
    root = book.root.rename(tmp_path / "tdjunta/_book")
    for name in SOURCES:
        (root / name).chmod(0o444)
    monkeypatch.setattr("tdjunta._PACKAGE", root.parent)
    monkeypatch.chdir(tmp_path)
    return root


def test_the_copy_has_the_sources_and_can_be_edited(book, installed):
    folder = copy(Path("a b/é"))
    files = {path.as_posix(): data for path, data in book.snapshot(folder).items() if data}
    assert folder == Path.cwd() / "a b/é"
    assert files == {name: (installed / name).read_bytes() for name in SOURCES}
    assert not list(folder.rglob("*.ipynb")) and not list(folder.rglob("__pycache__"))
    assert all((folder / name).stat().st_mode & stat.S_IWUSR for name in SOURCES)


def test_other_files_stay_and_the_current_folder_is_not_the_source(book, installed, monkeypatch):
    monkeypatch.chdir(copy(Path("first")))
    Path("book/index.md").write_text("edited")
    book.write("book/notes.md", "mine")
    copy(book.root)
    assert (book.root / "book/notes.md").read_text() == "mine"
    assert "Welcome" in (book.root / "book/index.md").read_text()


@pytest.mark.parametrize("name", ["", "_toc.yml", "book", "book/results/study.py", "book/one.md/a"])
def test_a_file_in_the_way_stops_the_whole_copy(book, installed, tmp_path, name):
    book.write(name, "mine")
    before = book.snapshot(tmp_path)
    with pytest.raises(ValueError, match="is in the way, so nothing was copied"):
        copy(book.root)
    assert book.snapshot(tmp_path) == before


@pytest.mark.skipif(os.name != "posix", reason="makes a symbolic link")
def test_a_dangling_link_is_in_the_way(book, installed, tmp_path):
    book.root.mkdir()
    (book.root / "_toc.yml").symlink_to(tmp_path / "gone")
    with pytest.raises(ValueError, match=r"_toc\.yml' is in the way"):
        copy(book.root)


def test_a_copy_that_fails_is_undone(installed, monkeypatch):
    def create(path, mode):
        if path.name == "study.py":
            raise OSError("no space left")
        return path.open(mode)

    monkeypatch.setattr("tdjunta.publishing.files.open", create, raising=False)
    with pytest.raises(OSError, match="no space left"):
        copy(Path("a/b"))
    assert not Path("a").exists()


def test_each_book_reads_its_own_results_and_the_package_is_untouched(
    book, no_sphinx, installed, monkeypatch
):
    monkeypatch.setenv("TDJUNTA_RESULTS", "somewhere else")
    before = book.snapshot(installed.parent)
    (copy(book.root) / "book/results/study.py").write_text("WHOSE = 'the copy'")
    for source, whose in [(None, "the original"), (book.root, "the copy")]:
        build(source=source, out=Path(whose))
        (entry,) = Path(whose).rglob("one.md/*.json")
        assert f"It read {whose}" in entry.read_text()
    assert book.snapshot(installed.parent) == before
