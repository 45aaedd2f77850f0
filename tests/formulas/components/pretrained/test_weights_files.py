"""A weights file is found from the spec that names it, and a bad one is named."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from harness import udsr
from safetensors.numpy import save

import udsr_dsl
from udsr_dsl.formulas.components.pretrained.weights import SHIPPED, Weights, read_weights, write_weights

FILE = Path("spec.safetensors")


def flipped():
    content = bytearray(SHIPPED.read_bytes())
    content[-999] ^= 1
    FILE.write_bytes(content)


def changed(name, array):
    weights = read_weights("")
    arrays = {key: value for key, value in {**weights.arrays, name: array}.items() if value is not None}
    write_weights(replace(weights, arrays=arrays), FILE)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda: None, "does not exist"),
        (FILE.mkdir, "is not a file"),
        (FILE.touch, "is damaged"),
        (lambda: FILE.write_bytes(SHIPPED.read_bytes()[:-10]), "is damaged"),
        (flipped, "checksum"),
        (lambda: FILE.write_bytes(save({"w": np.ones(3)})), "not made by `udsr pretrain`"),
        (lambda: FILE.write_bytes(save({}, {"udsr": json.dumps({"version": 99})})), "has version 99"),
        (lambda: changed("cell.bias", None), "`cell.bias` is missing"),
        (lambda: changed("cell.bias", np.ones(3, np.float32)), "`cell.bias` is float32 (3,)"),
        (lambda: changed("cell.bias", np.full(32, np.nan, np.float32)), "not finite"),
    ],
)
def test_a_bad_file_is_named(spoil, words):
    spoil()
    for command in ("check", "run"):
        finished = udsr(command, "spec.sr", "data.csv")
        assert finished.exit_code == 2
        assert finished.stderr.startswith("spec.sr:2:12: error: the weights file spec.safetensors")
        assert words in finished.stderr


def test_weights_without_the_optional_layer_serve_a_search_and_further_training():
    arrays = {name: array for name, array in read_weights("").arrays.items() if not name.startswith("again")}
    write_weights(Weights(arrays), FILE)
    assert "x*exp(z)" in udsr("run", "spec.sr", "data.csv", "--seed", 0).stdout
    udsr("pretrain", "spec.sr", "--steps", 1, "--laws", 0.5, "--start", FILE, "--out", "more")
    assert read_weights("more").arrays.keys() == read_weights("").arrays.keys()


def test_python_names_a_bad_file_too():
    flipped()
    with pytest.raises(udsr_dsl.SpecError, match=r"spec\.safetensors is damaged"):
        udsr_dsl.load("spec.sr").run("data.csv")


def test_the_path_is_relative_to_the_file_that_names_it():
    Path("lab").mkdir()
    shutil.move("spec.sr", "lab")
    shutil.copy(SHIPPED, "lab" / FILE)
    Path("mine.sr").write_text('use "lab/spec.sr"')
    assert f"the weights in {'lab' / FILE}" in udsr("check", "mine.sr").stdout


def test_check_reads_the_weights_without_torch():
    flipped()
    command = [sys.executable, "-X", "importtime", "-m", "udsr_dsl", "check", "spec.sr"]
    log = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "checksum" in log
    assert "torch" not in {line.split("|")[-1].strip() for line in log.splitlines()}
