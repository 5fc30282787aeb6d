#!/usr/bin/env python3
"""Usage: probe_toolkit.py NVCC

Checks the version of a CUDA toolkit, and finds its directories and a host compiler that it accepts.
Prints one KEY=VALUE line for each result, or prints the cause of a failure and exits with status 1.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

MIN_VERSION = (12, 8)
PROBE_SOURCE = """#include <cuda_runtime.h>
#include <concepts>
__global__ void probe_kernel(int *value) { *value = std::integral<int>; }
"""


def run_nvcc(nvcc: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [nvcc, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )


def check_version(nvcc: str) -> str:
    match = re.search(r"release (\d+)\.(\d+)", run_nvcc(nvcc, "--version").stdout)
    if not match:
        sys.exit(f"{nvcc} --version prints no release number")
    version = f"{match[1]}.{match[2]}"
    if (int(match[1]), int(match[2])) < MIN_VERSION:
        sys.exit(f"{nvcc} is CUDA {version}; expected {MIN_VERSION[0]}.{MIN_VERSION[1]} or later")
    return version


def list_host_compilers() -> list[Path]:
    """Returns the C++ compilers on PATH: GCC before clang, and the newest version first."""
    ranked_compilers = []
    for directory in os.get_exec_path():
        for path in Path(directory).glob("*++*"):
            match = re.fullmatch(r"(g|clang)\+\+(?:-(\d+))?", path.name)
            if match and os.access(path, os.X_OK):
                ranked_compilers.append(((match[1] != "g", -int(match[2] or 0)), path.absolute()))
    return [path for _, path in sorted(ranked_compilers, key=lambda entry: entry[0])]


def find_host_compiler(nvcc: str, source: Path) -> list[str]:
    """Returns the options with which nvcc compiles source. Its dependencies go to a .d file.

    No option is needed if nvcc accepts its default host compiler, which NVCC_CCBIN can set.
    """
    outputs = ("-MD", "-MF", source.with_suffix(".d"), "-o", source.with_suffix(".o"))
    errors = []
    for options in [[], *(["-ccbin", str(path)] for path in list_host_compilers())]:
        result = run_nvcc(nvcc, *options, "-std=c++20", *outputs, "-c", source)
        if result.returncode == 0:
            return options
        errors.append(result.stdout.strip())
    limit = re.search(r"gcc versions later than (\d+)", "".join(errors))
    remedy = f"g++-{limit[1]} or an older g++ with C++20" if limit else "a g++ that it supports"
    sys.exit(
        f"{nvcc} accepts no C++ compiler on PATH. Install {remedy}, or set NVCC_CCBIN to the path "
        f"of one. With its default compiler, it reports:\n{errors[0]}"
    )


def find_include_directory(dependency_file: Path) -> Path:
    paths = map(Path, re.split(r"(?<!\\)\s+", dependency_file.read_text()))
    header = next(path for path in paths if path.name == "cuda_runtime.h")
    return Path(str(header.parent).replace("\\ ", " ")).resolve()


def find_library_directories(nvcc_plan: str, include_directory: Path) -> list[Path]:
    """Returns the directories that nvcc links from, and those beside its headers.

    The latter are needed for pip's layout, where nvcc names a lib64 that does not exist.
    """
    linked = [Path(path) for path in re.findall(r'"-L([^"]+)"', nvcc_plan)]
    siblings = [include_directory.parent / name for name in ("lib64", "lib")]
    directories = (path.resolve() for path in linked + siblings if path.is_dir())
    return list(dict.fromkeys(path for path in directories if path.name != "stubs"))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    nvcc = sys.argv[1]
    print(f"version={check_version(nvcc)}")
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory) / "probe.cu"
        source.write_text(PROBE_SOURCE)
        options = find_host_compiler(nvcc, source)
        include_directory = find_include_directory(source.with_suffix(".d"))
        nvcc_plan = run_nvcc(nvcc, *options, "--dryrun", "-c", source).stdout
    for option in options:
        print(f"option={option}")
    print(f"include_directory={include_directory}")
    for path in find_library_directories(nvcc_plan, include_directory):
        print(f"library_directory={path}")


if __name__ == "__main__":
    main()
