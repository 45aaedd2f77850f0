"""The commands that help with writing specs."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from udsr_dsl.cli.common import reporting_faults
from udsr_dsl.errors import fault
from udsr_dsl.language.syntax.sources import read_text


def fmt(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The .sr files to rewrite.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if any would change.")
    ] = False,
) -> None:
    """Rewrite specs in one style, with their comments. One with a syntax error is left as it is."""
    status = 0
    for path in specs:
        try:
            with reporting_faults():
                if _reformat(path, write=not check):
                    print(f"Would reformat {path}" if check else f"Reformatted {path}")
                    status = max(status, int(check))
        except typer.Exit as failure:
            status = failure.exit_code
    raise typer.Exit(status)


def _reformat(path: Path, write: bool) -> bool:
    from udsr_dsl.editor.formatting import formatted

    text = formatted(read_text(path), str(path))
    try:
        old = path.read_bytes()
        new = (text.replace("\n", "\r\n") if b"\r\n" in old else text).encode()
        if write and new != old:
            path.write_bytes(new)
    except OSError as error:
        raise fault("unwritable", f"cannot rewrite {path}: {error.strerror}") from None
    return new != old


def lsp(
    stdio: Annotated[bool, typer.Option("--stdio", help="Changes nothing; some editors pass it.")] = True,
) -> None:
    """Run a language server on standard input and output, for an editor to start."""
    with reporting_faults():
        if not find_spec("pygls"):
            hint = "install it with `pip install pygls`, or from udsr's folder with `pip install '.[lsp]'`"
            raise fault("missing-extra", "`udsr lsp` needs pygls", None, hint)
    from udsr_dsl.editor.server import serve

    serve()


COMMANDS = (fmt, lsp)
