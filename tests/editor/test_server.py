"""`udsr lsp`, as an editor's client meets it. In a text, `¦` marks the cursor."""

import re
import sys
from pathlib import Path

import pytest
import pytest_lsp
from harness import udsr
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

ROOT = Path(__file__).parents[2]
# The command, in a process where importing a compiler fails.
MAIN = "import sys; sys.modules.update(torch=None, numba=None); from udsr_dsl.cli.main import app; app()"
on_the_server = pytest.mark.asyncio(loop_scope="module")

SPEC = """data { target T : s; input L = "Length" : m, θ : deg }
const g = 9.81 : m/s^2
param 𝜔 : ?, m
feature pace = sqrt(L * g)
def twice(g) = g + g
model T = twice(?swing(θ) * m) / 𝜔 + L / pace
hole swing { constraints { no nested trig } }
"""


@pytest_lsp.fixture(scope="module", config=ClientServerConfig([sys.executable, "-c", MAIN, "lsp"]))
async def client(lsp_client: LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(client_capabilities("visual-studio-code")))
    yield
    await lsp_client.shutdown_session()


def units(text):
    return len(text.encode("utf-16-le")) // 2


def offset(text, position):
    lines = text.split("\n")
    start = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
    return len("\n".join([*lines[: position.line], start]))


def marked(text, where):
    return text[offset(text, where.start) : offset(text, where.end)]


def edited(text, edits):
    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        text = text[: offset(text, edit.range.start)] + edit.new_text + text[offset(text, edit.range.end) :]
    return text


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder, self.texts = client, folder, {}

    async def type(self, text, name="spec.sr"):
        """Returns the diagnostics."""
        uri = self.uri = name if ":" in name else (self.folder / name).as_uri()
        *lines, last = text.partition("¦")[0].split("\n")
        self.file, self.cursor = lsp.TextDocumentIdentifier(uri), lsp.Position(len(lines), units(last))
        self.text = text = text.replace("¦", "")
        if uri in self.texts:
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            file = lsp.VersionedTextDocumentIdentifier(2, uri)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(file, [change]))
        else:
            item = lsp.TextDocumentItem(uri, "sr", 1, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[uri] = text
        await self.hover()  # is answered after the diagnostics have gone out
        return list(self.client.diagnostics[uri])

    async def hover(self):
        answer = await self.client.text_document_hover_async(lsp.HoverParams(self.file, self.cursor))
        return answer and answer.contents.value

    async def offers(self):
        items = await self.client.text_document_completion_async(lsp.CompletionParams(self.file, self.cursor))
        return {item.label for item in items}

    async def definitions(self):
        return await self.client.text_document_definition_async(lsp.DefinitionParams(self.file, self.cursor))

    async def rename(self, name):
        answer = await self.client.text_document_rename_async(lsp.RenameParams(self.file, self.cursor, name))
        return answer.changes

    async def formatting(self):
        params = lsp.DocumentFormattingParams(self.file, lsp.FormattingOptions(4, True))
        return await self.client.text_document_formatting_async(params)


@pytest.fixture
def editor(client, tmp_path):
    yield (editor := Editor(client, tmp_path))
    for uri in editor.texts:
        client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri)))
    assert not client.messages  # where pygls reports a handler that failed


def at(place):
    """SPEC, with the cursor where it is in this part of it."""
    assert place.replace("¦", "") in SPEC
    return SPEC.replace(place.replace("¦", ""), place, 1)


@on_the_server
async def test_a_fault_is_marked_in_utf_16_and_its_quick_fix_mends_it(editor):
    slips = [
        (SPEC.replace("L / pace", "L / pase"), "pase", SPEC),
        (SPEC.replace("nested", "nestd"), "nestd", SPEC),
        (SPEC.replace("m/s^2", "m/s2"), "s2", SPEC),
        ("basis b = monomals(x)", "monomals(x)", "basis b = monomials(x)"),
        ("constraints { no nested trigg }", "trigg", "constraints { no nested trig }"),
    ]
    for text, slip, mended in slips:
        (fault,) = await editor.type(text, "untitled:1")
        assert marked(text, fault.range) == slip
        params = lsp.CodeActionParams(editor.file, fault.range, lsp.CodeActionContext([]))
        (fix,) = await editor.client.text_document_code_action_async(params)
        assert edited(text, fix.edit.changes[editor.uri]) == mended
        assert await editor.type(mended, "untitled:1") == []


@on_the_server
async def test_a_used_file_counts_as_it_is_in_the_editor(editor, tmp_path):
    (tmp_path / "base.sr").write_text("const c = 1")
    assert await editor.type('use "base.sr"\nconst d = c') == []
    spec = editor.uri
    await editor.type("const c = 1\nconst e = nothing", "base.sr")
    (fault,) = editor.client.diagnostics[spec]
    assert marked(editor.texts[spec], fault.range) == '"base.sr"'
    assert fault.message.startswith("base.sr:2: unknown name `nothing`")
    assert fault.related_information[0].location.uri == editor.uri


@on_the_server
async def test_completion_offers_what_fits(editor):
    cases = {
        SPEC + "mo¦": ("model require", "sin pace"),
        "data {\n  ta¦": ("target sigma", "model"),
        "constraints { no ¦ }": ("nested trig sin", "at"),
        "require { y ¦ }": ("increasing in", "sin"),
        SPEC + "guess T = 𝜔 * sqrt(¦": ("𝜔 θ pace twice tanh CONST", "model kg"),
        SPEC + "require { ?¦": ("?swing", "pace"),
        "unit span = 2 m\nparam k : kg / ¦": ("span kPa Msun", "sin"),
        "def f(first, b) = ¦": ("first b", ""),
        "use ¦": ("standard kernels", "sin"),
        "noise gaussian with ¦": ("outliers", "poisson"),
        "pipeline { gp(elite = 2, ¦) }": ("generations", "elite batch"),
        "use kernels\ngrammar { K -> ¦ }": ("PER", "sin"),
    }
    for text, (present, absent) in cases.items():
        await editor.type(text)
        offers = await editor.offers()
        assert set(present.split()) <= offers, text
        assert not set(absent.split()) & offers, text
    for text in "const ¦", "# mo¦", 'use "st¦"':
        await editor.type(text)
        assert await editor.offers() == set()


@on_the_server
async def test_hover_gives_units_and_meanings(editor):
    cases = {
        "L ¦* g": "`L * g`: m^2/s^2",
        "sq¦rt": "`sqrt(L * g)`: m/s (length/time)",
        "𝜔 + L / ¦pace": "`pace`: m/s",
        "𝜔 ¦+": ": s (time)",
        "swing(¦θ": "`θ`: deg",
        "* ¦m": "a pure number",
        ": de¦g": "`deg` is 0.0174533",
        "mo¦del": "known part",
        "no ne¦sted": "beneath another",
    }
    for place, wanted in cases.items():
        await editor.type(at(place))
        assert wanted.replace(" * ", "*") in (await editor.hover()).replace(" * ", "*"), place
    await editor.type("data { target y : N; input x : m }\nparam k : ?\nmodel y = ¦k * x\nconst half =")
    assert "N/m" in await editor.hover()
    for text in at("g ¦+ g"), "data { target y; input x }\nmodel y = x ¦* x":
        await editor.type(text)
        assert "Unit" not in await editor.hover()


@on_the_server
async def test_go_to_definition(editor, tmp_path):
    for place, lines in {"/ ¦𝜔": [2], "L * g¦": [1], "+ ¦g": [4], "hole sw¦ing": [5, 6]}.items():
        await editor.type(at(place))
        found = await editor.definitions()
        assert [one.range.start.line for one in found] == lines
        assert {marked(SPEC, one.range).lstrip("?") for one in found} <= {"𝜔", "g", "swing"}
    (tmp_path / "lab").mkdir()
    (base := tmp_path / "lab" / "b ase.sr").write_text("\nunit span = 2 m")
    for text, line in ('use "lab/b ase.sr"\nconst a = 1 : sp¦an', 1), ('use "la¦b/b ase.sr"', 0):
        await editor.type(text)
        assert [(one.uri, one.range.start.line) for one in await editor.definitions()] == [
            (base.as_uri(), line)
        ]
    await editor.type("use ker¦nels")
    assert (await editor.definitions())[0].uri.endswith("/grammars/kernels.sr")


@on_the_server
async def test_rename_keeps_the_meaning(editor):
    cases = {
        "* ¦m": SPEC.replace("?, m", "?, z").replace("* m", "* z"),  # not the unit
        "const ¦g": SPEC.replace("const g", "const z").replace("* g", "* z"),  # not the def's own
        "+ ¦g": SPEC.replace("(g) = g + g", "(z) = z + z"),
        "/ ¦𝜔": SPEC.replace("𝜔", "z"),
        "?sw¦ing": SPEC.replace("swing", "z"),
        "(¦θ": SPEC.replace("θ :", 'z = "θ" :').replace("(θ", "(z"),
        "(¦L": re.sub(r"\bL\b", "z", SPEC),
    }
    for place, wanted in cases.items():
        await editor.type(at(place))
        assert edited(SPEC, (await editor.rename("z"))[editor.uri]) == wanted
    refused = [
        (at("const ¦g"), "pace", "already in use"),
        (at("const ¦g"), "sin", "reserved"),
        (at("const ¦g"), "a b", "not a name"),
        (at("const ¦g") + "const h = g *", "z", "mend the line"),
        ("const ¦a = 1\ndef f(u) = a * u", "u", "already in use"),
        (at("sq¦rt"), "z", "does not declare"),
        ("use kernels\ngrammar += { ¦K -> SE }", "Z", "built-in file"),
    ]
    for text, name, reason in refused:
        await editor.type(text)
        with pytest.raises(JsonRpcException, match=reason):
            await editor.rename(name)


@on_the_server
async def test_rename_reaches_every_spec_that_shares_the_name(editor, tmp_path):
    files = {"base.sr": "const c = 1", "other.sr": 'use "base.sr"\nconst e = c', "apart.sr": "const c = 2"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    await editor.type('use "base.sr"\nconst d = ¦c')
    assert {Path(uri).name for uri in await editor.rename("z")} == {"spec.sr", "base.sr", "other.sr"}


@on_the_server
async def test_formatting(editor):
    await editor.type("const 𝜔=1 # a\u2028b\nconst  b=𝜔")
    assert edited(editor.text, await editor.formatting()) == "const 𝜔 = 1   # a\u2028b\nconst b = 𝜔\n"
    await editor.type("const  b=")
    assert not await editor.formatting()


@on_the_server
async def test_it_survives_a_spec_being_typed(editor):
    for end in range(0, len(SPEC), 7):
        await editor.type(SPEC[:end] + "¦")
        await editor.offers()
        await editor.definitions()
    for path in ROOT / "examples" / "isotherm.sr", *(ROOT / "grammars").glob("*.sr"):
        assert await editor.type(path.read_text("utf-8"), path.as_uri()) == []


def test_without_its_extra_the_command_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    outcome = udsr("lsp")
    assert outcome.exit_code == 2
    assert "pip install '.[lsp]'" in outcome.stderr
