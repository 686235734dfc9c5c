"""A Sphinx extension that takes the solutions out of the parsed pages of a student edition.

A solution is a box with the class ``solution``, and the cells tagged ``hide-cell`` that follow it.
"""

from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform


def setup(app: Sphinx) -> None:
    app.add_config_value("tdjunta_solutions", True, "env")
    app.add_transform(_DropSolutions)


def _is_solution(node: Any) -> bool:
    """A dropdown holds its classes under another name, until it is drawn."""
    attributes = getattr(node, "attributes", {})
    return "solution" in [*attributes.get("classes", ()), *attributes.get("container_classes", ())]


def solutions(tree: nodes.document) -> Iterator[tuple[nodes.Element, list[nodes.Element]]]:
    """Each solution's box, with its cells."""
    for box in list(tree.findall(_is_solution)):
        cells = []
        for node in box.findall(nodes.Element, include_self=False, descend=False, ascend=True):
            if "hide-cell" in node.get("cell_metadata", {}).get("tags", []):
                cells.append(node)
            elif not isinstance(node, nodes.Invisible):
                break
        yield box, cells


class _DropSolutions(SphinxTransform):
    default_priority = 600  # before Sphinx collects the labels, images and downloads

    def apply(self, **_: Any) -> None:
        dropped = self.env.metadata[self.env.docname]["dropped_cells"] = []
        for box, cells in [] if self.config.tdjunta_solutions else solutions(self.document):
            dropped += [cell["cell_index"] for cell in cells]
            for part in (box, *cells):
                self._drop(part)

    def _drop(self, part: nodes.Element) -> None:
        """A footnote stands at the end of the page, and goes with the last text that cites it."""
        part.parent.remove(part)
        for node in part.findall(nodes.Element):  # so that a link to it fails the build
            self.document.nametypes.update(dict.fromkeys(node["names"], False))
        cited = {mark["refname"] for mark in self.document.findall(nodes.footnote_reference)}
        gone = {mark["refname"] for mark in part.findall(nodes.footnote_reference)} - cited
        for note in list(self.document.findall(nodes.footnote)):
            if gone & {*note["names"]}:
                self._drop(note)
