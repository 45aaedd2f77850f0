"""The language server: the protocol's messages and positions, around the other modules here."""

from __future__ import annotations

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from itertools import accumulate
from pathlib import Path

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from udsr_dsl.editor.completion import offers
from udsr_dsl.editor.document import UNNAMED, Document
from udsr_dsl.editor.formatting import formatted
from udsr_dsl.editor.hover import hover_text
from udsr_dsl.editor.renaming import renamable, renamed
from udsr_dsl.editor.source import Word
from udsr_dsl.errors import Diagnostic, Span, SpecError
from udsr_dsl.language.spec import read_spec
from udsr_dsl.language.syntax.scanner import scan
from udsr_dsl.language.syntax.sources import read_text

_LINE_END = re.compile(r"\r\n|\r|\n")
_SUGGESTION = re.compile(r"did you mean `([^`]+)`\?")
_WARM_UP = "data { target y : degC; input x : K }\nmodel y = ?f(x)"


class _Server(LanguageServer):
    def __init__(self) -> None:
        # Specs are short, and pygls would apply a partial change wrongly after a form feed or a U+2028.
        whole = lsp.TextDocumentSyncKind.Full
        super().__init__("udsr", metadata.version("udsr"), text_document_sync_kind=whole)
        self.documents: dict[str, Document] = {}  # those that are open, by URI

    def buffers(self) -> dict[Path, str]:
        opened = self.workspace.text_documents.values()
        return {path: one.source for one in opened if (path := _path(one.uri))}

    def check(self, uri: str) -> None:
        opened = self.workspace.get_text_document(uri)
        document = self.documents[uri] = Document(opened.source, _path(uri), self.buffers())
        found = [self.diagnostic(uri, fault) for fault in document.faults]
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found, opened.version))

    def check_users(self, uri: str) -> None:
        """Check again each open spec that uses this file, or that lacks one."""
        file = str(_path(uri))
        for other, document in list(self.documents.items()):
            if other != uri and (not document.program or any(one.file == file for one in document.sources)):
                self.check(other)

    def diagnostic(self, uri: str, fault: Diagnostic) -> lsp.Diagnostic:
        """A fault in a file that the spec uses is shown at the `use`."""
        document, span, related = self.documents[uri], fault.span, list(fault.related)
        message = fault.message + f"\nhint: {fault.hint}" * bool(fault.hint)
        if span and span.file != document.source.file:
            related.insert(0, ("the fault is here", span))
            message, file = f"{Path(span.file).name}:{span.line}: {message}", Path(os.path.abspath(span.file))
            uses = [word for word in document.source.words if word.parent == "use"]
            uses.sort(key=lambda word: document.file_used_by(word) != file)
            span = uses[0].span if uses else None
        return lsp.Diagnostic(
            self.range(span) if span else _START,
            message,
            lsp.DiagnosticSeverity.Error,
            fault.code,
            source="udsr",
            related_information=[
                lsp.DiagnosticRelatedInformation(self.location(uri, place), label) for label, place in related
            ],
        )

    def range(self, span: Span) -> lsp.Range:
        """A column counts characters, and a position the code units that the client asked for."""
        units = self.workspace.position_codec.client_num_units
        start, end = (units(span.line_text[: column - 1]) for column in (span.column, span.end))
        return lsp.Range(lsp.Position(span.line - 1, start), lsp.Position(span.line - 1, end))

    def location(self, uri: str, span: Span) -> lsp.Location:
        """`uri` is that of the spec, which may have no file yet."""
        return lsp.Location(uri if span.file == UNNAMED else self.uri_of(span.file), self.range(span))

    def uri_of(self, file: str | Path) -> str:
        """An open file keeps the spelling that the client gave it."""
        path = Path(os.path.abspath(file))
        return next((uri for uri in self.documents if _path(uri) == path), from_fs_path(str(path)) or "")

    def place(self, uri: str, position: lsp.Position) -> tuple[list[str], int, int]:
        """The lines of the text, and the line and column from 1."""
        lines = _LINE_END.split(self.documents[uri].source.text.removeprefix("\ufeff"))
        line = min(position.line, len(lines) - 1)
        units = map(self.workspace.position_codec.client_num_units, lines[line])
        return lines, line + 1, 1 + sum(end <= position.character for end in accumulate(units))

    def word_at(self, uri: str, position: lsp.Position) -> Word | None:
        return self.documents[uri].source.word_at(*self.place(uri, position)[1:])

    def specs_naming(self, name: str, near: Path | None) -> Iterator[Document]:
        """Among the open ones, and those in the workspace or else in the folder of `near`."""
        roots = [folder.uri for folder in self.workspace.folders.values()] or [self.workspace.root_uri or ""]
        paths = [path for uri in roots if (root := _path(uri)) for path in _specs_under(root)]
        buffers = self.buffers()
        for path in dict.fromkeys([*buffers, *paths, *(near.parent.glob("*.sr") if near else ())]):
            with suppress(SpecError):
                if name in (text := buffers[path] if path in buffers else read_text(path)):
                    yield Document(text, path, buffers)


_START = lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0))
_server = _Server()


def serve() -> None:
    read_spec(_WARM_UP)  # loads the parser and Pint, so that no keystroke waits for them
    gc.freeze()  # nor for a scan of their objects
    _server.start_io()


def _path(uri: str) -> Path | None:
    return Path(os.path.abspath(file)) if uri.startswith("file:") and (file := to_fs_path(uri)) else None


def _specs_under(root: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(root):
        inner[:] = [name for name in inner if not name.startswith(".")]
        yield from (path for name in files if name.endswith(".sr") and (path := Path(folder, name)).is_file())


def _markdown(text: str) -> lsp.MarkupContent:
    return lsp.MarkupContent(lsp.MarkupKind.Markdown, text)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise JsonRpcException(error.diagnostics[0].message, lsp.LSPErrorCodes.RequestFailed) from None


@_server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: lsp.DidOpenTextDocumentParams) -> None:
    _changed(params)


@_server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def _changed(params: lsp.DidChangeTextDocumentParams | lsp.DidOpenTextDocumentParams) -> None:
    _server.check(params.text_document.uri)
    _server.check_users(params.text_document.uri)


@_server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    _server.documents.pop(uri, None)
    _server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
    _server.check_users(uri)


@_server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]))
def _quick_fixes(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    uri, actions = params.text_document.uri, []
    document, asked = _server.documents[uri], [params.range, *(x.range for x in params.context.diagnostics)]
    for fault in document.faults:
        if not (fault.span and fault.span.file == document.source.file):
            continue
        found, match = _server.diagnostic(uri, fault), _SUGGESTION.match(fault.hint)
        if match and any(one.start <= found.range.end and found.range.start <= one.end for one in asked):
            word = next(scan(fault.span.text, "")).text  # a whole call may be marked for its name
            place = _server.range(replace(fault.span, end=fault.span.column + len(word)))
            edit = lsp.WorkspaceEdit({uri: [lsp.TextEdit(place, match[1])]})
            title = f"Change `{word}` to `{match[1]}`"
            actions.append(lsp.CodeAction(title, lsp.CodeActionKind.QuickFix, [found], True, edit=edit))
    return actions


@_server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["?"]))
def _complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    uri = params.text_document.uri
    lines, line, column = _server.place(uri, params.position)
    start, found = offers(_server.documents[uri], lines, line, column)
    typed = _server.range(Span("", line, start, column, lines[line - 1]))
    return [
        lsp.CompletionItem(
            offer.text,
            kind=lsp.CompletionItemKind[offer.kind],
            documentation=_markdown(offer.meaning) if offer.meaning else None,
            text_edit=lsp.TextEdit(typed, offer.text) if offer.text.startswith("?") else None,
        )
        for offer in found
    ]


@_server.feature(lsp.TEXT_DOCUMENT_HOVER)
def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    uri = params.text_document.uri
    if (word := _server.word_at(uri, params.position)) and (text := hover_text(_server.documents[uri], word)):
        return lsp.Hover(_markdown(text), _server.range(word.span))
    return None


@_server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> list[lsp.Location] | None:
    uri = params.text_document.uri
    document, word = _server.documents[uri], _server.word_at(uri, params.position)
    if word and (path := document.file_used_by(word)):
        return [lsp.Location(_server.uri_of(path), _START)]
    if word and word.symbol in document.declarations:
        return [_server.location(uri, one.span) for one in document.declarations[word.symbol]]
    return None


@_server.feature(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(params: lsp.PrepareRenameParams) -> lsp.Range:
    uri = params.text_document.uri
    with _refusing():
        return _server.range(renamable(_server.documents[uri], _server.word_at(uri, params.position))[1])


@_server.feature(lsp.TEXT_DOCUMENT_RENAME)
def _rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit:
    uri = params.text_document.uri
    document = _server.documents[uri]
    changes: dict[str, list[lsp.TextEdit]] = {}
    with _refusing():
        symbol, _ = renamable(document, _server.word_at(uri, params.position))
        others = _server.specs_naming(symbol.name, document.path)
        for span, text in renamed(document, symbol, params.new_name, others):
            place = _server.location(uri, span)
            changes.setdefault(place.uri, []).append(lsp.TextEdit(place.range, text))
    return lsp.WorkspaceEdit(changes)


@_server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def _format(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    """A spec with a syntax error stays as it is; its diagnostics say why."""
    source = _server.documents[params.text_document.uri].source
    with suppress(SpecError):
        text = formatted(source.text, source.file, "\r\n" if "\r\n" in source.text else "\n")
        *before, last = _LINE_END.split(source.text)
        end = lsp.Position(len(before), _server.workspace.position_codec.client_num_units(last))
        return [lsp.TextEdit(lsp.Range(_START.start, end), text)] * (text != source.text)
    return []
