"""How long `udsr lsp` takes to answer on each example, through a client: `python tests/benchmarks/editor.py`.

At the end of every line, the text is changed and each request is made. The times are the CPU time of the
server, which other work on the machine does not disturb.
"""

import asyncio
import statistics
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import psutil
from lsprotocol import types as lsp
from pytest_lsp import ClientServerConfig, client_capabilities

EXAMPLES = Path(__file__).parents[2] / "examples"


async def main():
    client = await ClientServerConfig([sys.executable, "-m", "udsr_dsl", "lsp"]).start()
    await client.initialize_session(lsp.InitializeParams(client_capabilities("visual-studio-code")))
    (server,), times = psutil.Process().children(), defaultdict(list)
    print(f"start: {sum(server.cpu_times()[:2]):.1f} s")

    async def timed(name, answer):
        before = sum(server.cpu_times()[:2])
        await answer()
        times[name].append(1000 * (sum(server.cpu_times()[:2]) - before))

    async def change(uri, text):
        file, whole = lsp.VersionedTextDocumentIdentifier(2, uri), lsp.TextDocumentContentChangeWholeDocument
        client.text_document_did_change(lsp.DidChangeTextDocumentParams(file, [whole(text)]))
        await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)

    for path in sorted(EXAMPLES.rglob("*.sr")):
        text, file = path.read_text("utf-8"), lsp.TextDocumentIdentifier(uri := path.as_uri())
        client.text_document_did_open(lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "sr", 1, text)))
        await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        for number, line in enumerate(text.splitlines()):
            await timed("diagnostics", partial(change, uri, f"{text}# {number}\n"))
            place = lsp.Position(number, len(line.rstrip(")} ")))
            for name, params in {
                "hover": lsp.HoverParams(file, place),
                "completion": lsp.CompletionParams(file, place),
                "definition": lsp.DefinitionParams(file, place),
                "formatting": lsp.DocumentFormattingParams(file, lsp.FormattingOptions(2, True)),
            }.items():
                await timed(name, partial(getattr(client, f"text_document_{name}_async"), params))
    await client.shutdown_session()
    await client.stop()
    for name, values in times.items():
        print(f"{name}: mean {statistics.mean(values):.0f} ms, most {max(values):.0f} ms, of {len(values)}")


asyncio.run(main())
