#!/usr/bin/env python3
"""check_layers.py BUILD_DIRECTORY

Checks includes and undefined symbols against the layer table of docs/architecture.md, and that
neither the layers nor the operation groups within a layer depend on each other in a cycle.
"""

import graphlib
import itertools
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GROUPED_LAYERS = ("matrix/cpu/", "matrix/ops/", "cudamatrix/kernels/")


def read_layers():
    """Maps each layer to all the layers that it may use, directly or not, and to itself."""
    layers = {}
    page = (ROOT / "docs/architecture.md").read_text()
    for line in page.split("## Layers")[1].split("\n## ")[0].splitlines():
        if line.startswith("| `"):
            names, used = (re.findall(r"`(.+?)`", cell) for cell in line.split("|")[1:3])
            for name in names:  # a row can name only earlier rows, so the table has no cycle
                layers[name] = {name}.union(*(layers[other] for other in used))
    return layers


def find_include_edges(layers):
    for layer in layers:
        for path in (ROOT / layer).rglob("*"):
            if path.suffix in (".c", ".h", ".cu", ".cuh", ".cc"):
                for header in re.findall(r'^#include "(.+/.+)"', path.read_text(), re.MULTILINE):
                    if (ROOT / header).exists():
                        yield str(path.relative_to(ROOT)), header, "includes"


def find_objects(build_directory):
    """Yields (source, object file) for the library's C and CUDA sources."""
    for entry in json.loads((build_directory / "compile_commands.json").read_text()):
        if re.match(r"lib\w+\.a\.p/", entry["output"]):
            yield (build_directory / entry["file"]).resolve(), build_directory / entry["output"]
    for target in json.loads((build_directory / "meson-info/intro-targets.json").read_text()):
        if target["type"] == "custom" and target["filename"][0].endswith(".o"):
            yield Path(target["target_sources"][0]["sources"][0]), Path(target["filename"][0])


def find_symbol_edges(build_directory):
    sources = {
        str(output): str(source.relative_to(ROOT))
        for source, output in find_objects(build_directory)
        if not source.is_relative_to(ROOT / "tests")
    }
    listing = subprocess.check_output(["nm", "-APg", *sources], text=True)
    definitions, uses = {}, set()
    for output, symbol, kind in re.findall(r"^(.+): (km_\w+) (\w)", listing, re.MULTILINE):
        if kind == "U":
            uses.add((sources[output], symbol))
        elif kind.isupper():
            definitions[symbol] = sources[output]
    assert uses, "no symbols were found"
    for source, symbol in uses:
        yield source, definitions[symbol], f"uses {symbol} of"


def main():
    layers = read_layers()
    edges = [*find_include_edges(layers), *find_symbol_edges(Path(sys.argv[1]).resolve())]

    def get_layer(path):
        return max((layer for layer in layers if path.startswith(layer)), key=len)

    def get_group(path):
        return get_layer(path) + path.removeprefix(get_layer(path)).split("/")[0]

    failures = []
    group_edges = defaultdict(dict)
    for source, target, verb in edges:
        if get_layer(target) not in layers[get_layer(source)]:
            failures.append(f"{source} {verb} {target}")
        elif source.startswith(GROUPED_LAYERS) and get_group(source) != get_group(target):
            group_edges[get_group(source)][get_group(target)] = f"{source} {verb} {target}"
    try:
        graphlib.TopologicalSorter(group_edges).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        failures += [f"cycle: {group_edges[b][a]}" for a, b in itertools.pairwise(cycle)]
    print(*sorted(set(failures)), f"{len(edges)} dependencies checked", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
