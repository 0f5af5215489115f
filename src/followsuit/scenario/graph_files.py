"""Reads the edges in a file: a list or a matrix in CSV, Matrix Market, GraphML or GML."""

import io
import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from followsuit.errors import ScenarioError
from followsuit.extras import require
from followsuit.network.graph import check_size
from followsuit.parameters import Array
from followsuit.phrases import count, listing
from followsuit.sheets.reading import read_sheet
from followsuit.sheets.sheet import Sheet, is_value

_KEY = "graph.file"
_SENDER = ("sender", "senders", "source", "src", "from")
_RECEIVER = ("receiver", "receivers", "target", "destination", "dst", "to")
_UNDIRECTED = re.compile(r"^(?:%\s*sym\b|[#%]\s*undirected\b)", re.IGNORECASE | re.MULTILINE)
"""How the KONECT and SNAP collections say it, in a comment."""
_NETWORKX_DATA = re.compile(r" \{(?:'weight': ([^,}\n]+))?\}(?=\r?$)", re.MULTILINE)
_NAME_THEM = 'Title them sender, receiver and weight, or choose them, as in graph.columns = [1, 2, "length"].'


class EdgeList(NamedTuple):
    """`rows` has the senders, the receivers and the weights. `agents` is given if the file states it."""

    rows: Array
    agents: int | None = None


def read_edges(text: str, name: str, columns: Sequence[str | int] | None, *, pinned: bool) -> EdgeList:
    """`pinned` tells that the scenario names who hears the leader, so that a matrix holds only agents."""
    start = text[:4096].lstrip()
    if start.lower().startswith("%%matrixmarket"):
        return _matrix_market(text.lstrip(), name, pinned)
    if "<graphml" in start or re.search(r"^\s*graph\s*\[", start, re.MULTILINE):
        return _through_networkx(text, name, "<graphml" in start)
    sheet = read_sheet(_NETWORKX_DATA.sub(r" \1", text) if "{" in start else text, _KEY, name)
    if columns is None and (matrix := _square(sheet)) is not None:
        row, column = matrix.nonzero()
        return _of_matrix(row, column, matrix[row, column], len(matrix), name, pinned)
    sender, receiver, *weight = _edge_columns(sheet, columns)
    weights = sheet.numbers(weight[0], empty=1.0) if weight else np.ones(len(sheet.lines))
    rows = np.array([sheet.numbers(sender), sheet.numbers(receiver), weights])
    mutual: ArrayLike = bool(_UNDIRECTED.search(start))
    if (kind := sheet.find("type")) is not None:  # As Gephi writes it.
        mutual = np.logical_or(mutual, np.strings.lower(sheet.columns[kind]) == "undirected")
    return EdgeList(_heard(both_ways(rows, mutual)))


def both_ways(rows: Array, which: ArrayLike = True) -> Array:
    """Adds the reverse of these edges, unless it is there with the same weight. None ends at the leader."""
    mutual = np.broadcast_to(which, rows.shape[1])
    if not mutual.any():
        return rows
    doubled = np.unique(np.hstack([rows[:, mutual], rows[[1, 0, 2]][:, mutual]]), axis=1)
    return np.hstack([rows[:, ~mutual], doubled[:, doubled[1] != 0]])


def _heard(rows: Array) -> Array:
    """Less loops, which add nothing to an error, and edges back to the leader if every edge has a reverse."""
    rows = rows[:, rows[0] != rows[1]]
    return rows[:, rows[1] != 0] if (rows[1] == 0).any() and _symmetric(rows) else rows


def _symmetric(rows: Array) -> bool:
    return np.array_equal(np.unique(rows, axis=1), np.unique(rows[[1, 0, 2]], axis=1))


def _edge_columns(sheet: Sheet, named: Sequence[str | int] | None) -> list[int]:
    if named is not None:
        if len(chosen := list(dict.fromkeys(map(sheet.column, named)))) != len(named) or len(named) not in (
            2,
            3,
        ):
            fix = "List the sender's column, the receiver's and, if there is one, the weight's."
            raise ScenarioError("graph.columns", f"It names {count(len(chosen), 'different column')}.", fix)
        return chosen
    if not sheet.header:
        if len(sheet.columns) > 3:
            sheet.refuse(f"has {len(sheet.columns)} columns and no header, and is not square", _NAME_THEM)
        return list(range(len(sheet.columns)))
    sender, receiver = _end(sheet, _SENDER), _end(sheet, _RECEIVER)
    if sender is None or receiver is None:
        sheet.refuse(f"has the columns {listing(map(repr, sheet.header))}", _NAME_THEM)
    if (weight := sheet.find("weight", "weights", "gain", "w")) is not None:
        return [sender, receiver, weight]
    # A misspelt weight must not pass for a remark.
    for other, title in enumerate(sheet.header):
        if other not in (sender, receiver) and title and any(map(is_value, sheet.columns[other, :1000])):
            sheet.refuse(f"has numbers in the column {title!r}, and no weight", _NAME_THEM)
    return [sender, receiver]


def _end(sheet: Sheet, words: Sequence[str]) -> int | None:
    """The column titled by one of the words, alone or with a noun, as in "From Bus" or "ToNodeId"."""
    if (plain := sheet.find(*words)) is not None:
        return plain
    noun = r"[ _]?(?:bus|node|vertex|agent|id|number)"
    pattern = re.compile(rf"(?:{noun}[ _]?)?(?:{'|'.join(words)})(?:{noun})*")
    return sheet.find(words[0], *filter(pattern.fullmatch, sheet.header))


def _square(sheet: Sheet) -> Array | None:
    """The matrix in the sheet, less any labels around it. No list of edges has a diagonal of zeros."""
    cells, size = sheet.columns, len(sheet.lines)
    if len(cells) not in (size, size + 1) or _end(sheet, _SENDER) is not None:
        return None
    labels = [cell.casefold() for cell in cells[0].tolist()]
    columns, rows = list(range(len(cells))), np.ones(size, dtype=bool)
    titles = list(sheet.header or cells[:, 0].tolist())
    if sheet.header and sorted(titles[1:]) == sorted(labels):
        columns = [titles.index(label, 1) for label in labels]
    elif not sheet.header and not is_value(labels[0]) and sorted(titles[1:]) == sorted(labels[1:]):
        if len(set(labels)) < size or labels[1:] == ["1", "0"]:
            return None  # The first row of a symmetric matrix, with a faulty cell.
        columns, rows[0] = [titles.index(label, 1) for label in labels[1:]], False
    elif not sheet.header and not labels[0] and size > 3 and (cells == "").sum() == 1:
        sheet.refuse("labels its rows and its columns differently", "Give both the same nodes.")
    if len(set(columns)) != rows.sum():
        return None
    matrix = np.transpose([sheet.only(rows).numbers(column, empty=0.0) for column in columns])
    if not rows[0] and all(map(str.isdecimal, labels[1:])):
        order = np.argsort(np.array(labels[1:], dtype=float))
        matrix = matrix[np.ix_(order, order)]
    labelled = len(columns) < len(cells)
    return matrix if labelled or (size > 3 and not sheet.header) or not matrix.diagonal().any() else None


def _of_matrix(
    row: ArrayLike, column: ArrayLike, value: ArrayLike, size: int, name: str, pinned: bool
) -> EdgeList:
    """As for `graph.adjacency`, row i says whom i hears."""
    rows = np.array([column, row, value], dtype=float)
    rows = rows[:, (rows[0] != rows[1]) & (rows[2] != 0)]
    if (rows[2] < 0).any():
        _refuse(f"{name} has negative entries, as a Laplacian does.", "Give the adjacency matrix.")
    if pinned:
        rows[:2] += 1
    elif (rows[1] == 0).any():
        cause = f"{name} is a matrix whose first node hears others, so that node is not the leader."
        _refuse(cause, "Say which agents hear the leader, as in graph.pinned = [1].")
    return EdgeList(rows, size if pinned else size - 1)


def _matrix_market(text: str, name: str, pinned: bool) -> EdgeList:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    content = f"{text.strip()}\n".encode()
    try:
        rows, columns, entries, _, field, _ = mminfo(io.BytesIO(content))
        if rows != columns or field == "complex":
            _refuse(f"{name} holds a {field} matrix of {rows} by {columns}.", "Give a real square one.")
        check_size(rows - 1, entries)
        matrix = coo_array(mmread(io.BytesIO(content)))
    except ScenarioError:
        raise
    except (ValueError, OverflowError) as error:
        _refuse(f"{name} is not valid Matrix Market: {str(error).rstrip('.')}.", "Export it again.")
    return _of_matrix(matrix.row, matrix.col, matrix.data, rows, name, pinned)


def _through_networkx(text: str, name: str, graphml: bool) -> EdgeList:
    """Nodes keep their numbers. If some have names instead, all are agents, in the order of the file."""
    networkx = require("networkx", "followsuit[interop]")
    if "<!ENTITY" in text:
        _refuse(f"{name} declares an XML entity.", "Write its text in place instead.")
    try:
        graph = networkx.parse_graphml(text.lstrip()) if graphml else networkx.parse_gml(text, label=None)
        names = {node: str(data.get("label", node)) for node, data in graph.nodes(data=True)}
        numbered = all(map(str.isdecimal, names.values()))
        number = {node: int(names[node]) if numbered else k for k, node in enumerate(graph, 1)}
        edges = [(number[a], number[b], weight) for a, b, weight in graph.edges(data="weight", default=1.0)]
        rows = np.array(edges, dtype=float).reshape(-1, 3).T
    except (networkx.NetworkXException, SyntaxError, ValueError, KeyError, RecursionError) as error:
        _refuse(f"{name} is not valid {'GraphML' if graphml else 'GML'}: {error}.", "Export it again.")
    return EdgeList(_heard(both_ways(rows, not graph.is_directed())), max(number.values(), default=0))


def _refuse(cause: str, fix: str) -> NoReturn:
    raise ScenarioError(_KEY, cause, fix) from None
