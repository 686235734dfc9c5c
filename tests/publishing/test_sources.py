import subprocess
import sys

import pytest

from tdjunta.publishing import BuildError
from tdjunta.publishing.files import find_root
from tdjunta.publishing.sources import read_book


def test_a_chapter_is_found_by_stem_or_path(book, monkeypatch):
    book.page("part/walk", book.cell("x = 1"))
    monkeypatch.chdir(book.root / "book/part")
    paths = ["walk", "walk.md", "part/walk", "book/part/walk.md", "../part/walk.ipynb"]
    pages = read_book(book.root).select([*paths, str(book.root / "book/part/walk.md")])
    assert [page.name for page in pages] == ["part/walk"] * 6


def test_sections_and_globs_are_read_in_order(book):
    for name in ("z", "sub/b", "sub/a", "unlisted"):
        book.page(name)
    chapters = "[{file: book/z.md, sections: [{glob: book/sub/*}]}]"
    book.write("_toc.yml", f"format: jb-book\nroot: book/index\nparts: [{{chapters: {chapters}}}]")
    assert [page.name for page in read_book(book.root).pages] == ["index", "z", "sub/a", "sub/b"]


def test_the_current_folder_comes_before_the_packages_book(book, tmp_path, monkeypatch):
    monkeypatch.setattr("tdjunta._PACKAGE", tmp_path / "tdjunta")
    monkeypatch.chdir(book.root)
    assert find_root(None) == book.root
    (tmp_path / "tdjunta").mkdir()
    monkeypatch.chdir(tmp_path)
    book.root.rename(tmp_path / "tdjunta/_book")
    assert find_root(None) == tmp_path / "tdjunta/_book"


def test_mistakes_get_one_line(book, executed):
    book.page("a/walk", book.cell("x = 1"))
    book.page("b/walk", book.cell("x = 1"))
    for chapters, options, message in [
        (["wlak"], {}, r"no chapter is named 'wlak' \(did you mean 'walk'"),
        (["walk"], {}, "could be a/walk or b/walk"),
        ([], {"source": book.root / "book"}, "source must be a folder with _config.yml"),
        ([], {"out": book.root / "book/site"}, "out must lie outside"),
        ([], {"out": book.root / "_toc.yml"}, "out must be a folder"),
        ([], {"timeout": 0}, "timeout must be"),
        ([], {"timeout": float("nan")}, "timeout must be"),
    ]:
        with pytest.raises(ValueError, match=message) as mistake:
            book.build(*chapters, **options)
        assert "\n" not in str(mistake.value)
    assert not executed


@pytest.mark.parametrize(
    ("path", "text", "error", "message"),
    [
        ("_toc.yml", "root: [", ValueError, "_toc.yml is not valid YAML"),
        ("_toc.yml", "format: jb-book", ValueError, "_toc.yml is malformed"),
        ("_toc.yml", "root: book/gone", BuildError, "there is no book/gone.md"),
        ("_config.yml", "words", ValueError, "_config.yml must hold keys"),
        ("book/index.md", "---\na: [\n---\n", BuildError, "book/index.md cannot be read"),
        ("book/index.md", "---\nwords\n---\n", BuildError, "book/index.md cannot be read"),
        ("book/index.md", "```{code-cell}\n:tags: 5\n```", BuildError, "index.md cannot be read"),
        ("book/index.md", "```{code-cell}\n:tags\n```", BuildError, "index.md cannot be read"),
    ],
)
def test_a_damaged_file_is_named(book, path, text, error, message):
    book.write(path, text)
    with pytest.raises(error, match=message) as failure:
        book.build()
    assert "\n" not in str(failure.value)


def test_without_jupyter_the_copy_works_and_the_build_says_what_to_install(tmp_path):
    script = """
import sys
for name in ["jupytext", "papermill", "nbformat", "sphinx", "yaml", "IPython", "jupyter_client"]:
    sys.modules[name] = None
import tdjunta.publishing
tdjunta.publishing.copy(sys.argv[1])
tdjunta.publishing.build()
"""
    command = [sys.executable, "-c", script, tmp_path]
    error = subprocess.run(command, capture_output=True, text=True).stderr
    assert (tmp_path / "book/jupytext.toml").is_file()
    assert "ValueError: building the book needs jupytext, papermill" in error
    assert '`pip install "' in error and '"papermill>=' in error
