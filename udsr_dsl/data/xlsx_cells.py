"""What calamine does not tell of an .xlsx sheet: it reads errors and uncomputed formulas as empty."""

from __future__ import annotations

import io
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from udsr_dsl.data.cells import UNCOMPUTED

_BOOK = "xl/workbook.xml"
_ODD = re.compile(rb"""t=["']e["']|<(?:\w+:)?f[\s>/]""")  # most sheets have neither, and are not parsed twice
_PLACE = re.compile(r"([A-Z]+)(\d+)")


class Cell(NamedTuple):
    """`name` is such as B2, and `row` and `column` count from 0."""

    name: str
    row: int
    column: int
    kind: str
    is_formula: bool
    value: str


class SheetXml:
    def __init__(self, archive: ZipFile, sheet: str) -> None:
        book = ElementTree.fromstring(archive.read(_BOOK))
        entry = next(one for one in book.iterfind(".//{*}sheet") if one.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        self._xml = archive.read(posixpath.normpath(posixpath.join("/xl", target)).lstrip("/"))
        self._awaits_computing = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None

    def cells(self) -> Iterator[Cell]:
        for _, node in ElementTree.iterparse(io.BytesIO(self._xml)):
            if node.tag.endswith("}c") and (place := _PLACE.fullmatch(node.get("r", ""))):
                column = sum((ord(c) - ord("A") + 1) * 26**i for i, c in enumerate(reversed(place[1]))) - 1
                is_formula, value = node.find("{*}f") is not None, node.findtext("{*}v") or ""
                yield Cell(place[0], int(place[2]) - 1, column, node.get("t", "n"), is_formula, value)
            elif node.tag.endswith("}row"):
                node.clear()

    def hidden_texts(self) -> dict[int, dict[int, str]]:
        """By row and column, what to read in place of calamine's cell."""
        odd = [c for c in self.cells() if c.is_formula or c.kind == "e"] if _ODD.search(self._xml) else []
        # XlsxWriter saves 0 with every formula, and asks the spreadsheet to compute them.
        are_stand_ins = self._awaits_computing and all(c.value == "0" for c in odd if c.is_formula)
        texts: dict[int, dict[int, str]] = {}
        for cell in odd:
            if cell.kind == "e":
                texts.setdefault(cell.row, {})[cell.column] = cell.value or "#N/A"
            elif are_stand_ins or (not cell.value and cell.kind != "str"):
                texts.setdefault(cell.row, {})[cell.column] = UNCOMPUTED + cell.name
        return texts


def sheet_xml(path: str, sheet: str) -> SheetXml | None:
    """None for a workbook of another format."""
    if not is_zipfile(path):
        return None
    with ZipFile(path) as archive:
        return SheetXml(archive, sheet) if _BOOK in archive.namelist() else None
