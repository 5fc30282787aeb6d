"""Checks kmat against a directory of reference files that Kaldi wrote and decoded.

usage: references.py BUILD DIRECTORY

DIRECTORY contains samples/, public/ and pipeline/, with each file's decoding under expected/.
Every data file in the first two is read.
"""

import subprocess
import sys
from pathlib import Path

BUILD, DIRECTORY = (Path(name).resolve() for name in sys.argv[1:3])
results: list[bool] = []
visited: set[Path] = set()

KINDS = {
    "vector": ("fv", "dv", "ranges_vec", "conf", "vector.ark"),
    "int-vector": ("int_vec", "int_list", "ali"),
    "int": ("int_scalars",),
    "real": ("float_scalars",),
    "packed": ("fp.", "fp_", "dp."),
    "sparse-matrix": ("sm.", "sm_"),
    "sparse-vector": ("sv.", "sv_"),
    "posterior": ("post", "1.cnet"),
}
ACCEPTED_EXTENSIONS = {
    "minus_inf.mat": "-inf",
    "minus_nan.mat": "-nan",
    "plus.mat": "1",
    "leading_dot.mat": "0.5",
    "tight_open.mat": "1 2",
    "tight_inf.mat": "inf",
    "newline.vec": "1 2",
    "key_cr.ark": "1",
}


def run_copy(root, name, *options, text=False):
    path = Path(name)
    visited.add(root / name)
    default = "vector" if path.suffix == ".vec" else "matrix"
    kind = next((k for k, starts in KINDS.items() if path.name.startswith(starts)), default)
    source, table = name, path.suffix in (".ark", ".scp", ".cnet", ".gz")
    if table:
        source = {".scp": f"scp:{name}", ".gz": f"ark:gzip -dc {name} |"}.get(
            path.suffix, f"ark:{name}"
        )
    command = [BUILD / "bin/tools/kmat-copy", "--allow-commands", "--type", kind, *options]
    command += ["--form", "text", "--digits", "7"] if text else []
    command += [source, "ark:-" if table else "-"]
    return subprocess.run(command, cwd=root, capture_output=True, check=False)


def record_result(label, passed, result=None):
    results.append(passed)
    if not passed:
        print("FAILED", label, result.stderr.decode() if result else "")


def check_copy(root, name, expected, *options, text=False):
    result = run_copy(root, name, *options, text=text)
    record_result(
        f"{name} -> {expected}",
        result.returncode == 0 and result.stdout == (root / expected).read_bytes(),
        result,
    )


def check_samples(root):
    for name in [
        "fm.ark",
        "fm.mat",
        "fv.ark",
        "fv.vec",
        "dm.ark",
        "dm.mat",
        "dv.ark",
        "dv.vec",
        "cm_input.ark",
        "post.ark",
        "fp.mat",
        "dp.mat",
        "sm.ark",
        "sm.mat",
        "sm_double.mat",
        "sv.vec",
        "int_vectors.ark",
        "int_list.vec",
        "int_scalars.ark",
        "float_scalars.ark",
    ]:
        check_copy(root, name, name)
        text_name = name.replace(".", "_text.")
        if (root / text_name).exists():
            check_copy(root, name, text_name, text=True)
            check_copy(root, text_name, text_name, text=True)
        if text_name.startswith("int"):
            check_copy(root, text_name, name)
    for name in ["fm", "fv", "dm", "int_vectors"]:
        check_copy(root, f"{name}.scp", f"{name}.ark")
    for name in ["fm_text.ark", "fm_text.mat", "fv_text.ark", "fv_text.vec", "cm.mat"]:
        check_copy(root, name, f"expected/{name}")
    for name in ["dm_text.ark", "dv_text.vec"]:
        check_copy(root, name, f"expected/{name}", "--precision", "double")
    for name in ["dm.ark", "dm.mat", "dv.ark", "dv.vec", "dp.mat"]:
        check_copy(
            root, name, "expected/" + name.replace(".", "_as_float."), "--precision", "float"
        )
    for method in "1234567":
        check_copy(root, "cm_input.ark", f"cm_method{method}.ark", "--compress", method)
        check_copy(root, f"cm_method{method}.ark", f"expected/cm_method{method}.ark")
    for name in ["cm_empty", "htk", "ranges", "ranges_vec", "files", "pipes"]:
        check_copy(root, f"{name}.scp", f"expected/{name}.scp.ark", "--precision", "float")
    check_copy(root, "mixed.ark", "expected/mixed.ark", "--precision", "float")
    check_copy(root, "fm_text.scp", "expected/fm_text.ark")
    check_copy(root, "cm_method1.scp", "expected/cm_method1.ark")
    check_copy(root, "cm_method1.ark.gz", "expected/cm_method1.ark")
    check_copy(root, "cm_empty.ark", "expected/cm_empty.scp.ark")
    check_copy(root, "htk/hcopy_mfcc_0_d_a.fea", "expected/hcopy_mfcc_0_d_a.mat")
    for name in ("htk/brno-001.fea", "htk/cards-001.fea"):
        check_copy(root, name, name, "--form", "htk")
    for path in (root / "text_accepted").iterdir():
        name = f"text_accepted/{path.name}"
        if path.name == "lone_cr.mat":  # kmat ends a row at a CR, and Kaldi does not
            result = run_copy(root, name, text=True)
            record_result(name, result.stdout == b" [\n  1 2 \n  3 4 ]\n", result)
            continue
        check_copy(root, name, f"expected/{name}", "--precision=float")  # as Kaldi reads text
    for path in (root / "text_rejected").iterdir():
        result = run_copy(root, f"text_rejected/{path.name}", "--precision=float", text=True)
        if path.name in ACCEPTED_EXTENSIONS:
            record_result(
                path, f" {ACCEPTED_EXTENSIONS[path.name]} ]".encode() in result.stdout, result
            )
        else:
            record_result(path, result.returncode == 1 and b"byte" in result.stderr, result)
    check_copy(root, "fp_text.mat", "expected/fp_text.mat")


def check_public(root):
    first = root / "kaldi-io-for-python"
    for name, expected in {
        "feats.ark": "feats.ark",
        "feats_compressed.ark": "feats.ark",
        "conf.ark": "conf.ark",
        "conf_ascii.ark": "conf.ark",
        "conf.scp": "conf.ark",
        "ali.ark": "ali.ark",
        "ali_ascii.ark": "ali.ark",
        "1.cnet": "1.cnet",
    }.items():
        check_copy(first, f"tests/data/{name}", f"tests/data/{expected}")
    check_copy(first, "tests/data/feats_ascii.ark", "expected/feats_ascii.ark")
    result = run_copy(first, "tests/data/feats_ascii.scp")
    lines = (first / "expected/feats_ascii.scp.ark").read_bytes()
    record_result("feats_ascii.scp", result.stdout == lines and b"line 5" in result.stderr, result)
    second = root / "tf_kaldi_io"
    for name in ("matrix.ark", "vector.ark", "int_vec.ark"):
        check_copy(second, f"test/data/{name}", f"expected/{name}")
    result = run_copy(second, "test/data/global.cmvn")
    record_result(
        "global.cmvn",
        b"global.cmvn " + result.stdout == (second / "expected/global.cmvn.ark").read_bytes(),
        result,
    )


def check_pipeline(root):
    def read_numbers(*command):
        text = subprocess.run(command, cwd=root, capture_output=True, check=True, text=True).stdout
        return [float(word) for line in text.splitlines() for word in line.split()[2:-1]]

    expected = read_numbers(
        BUILD / "bin/tools/kmat-copy", "--type=vector", "ark:loglikes.ark", "ark,t:-"
    )
    for feats in ("ark:feats_decoded.ark", "scp:feats.scp"):
        actual = read_numbers(
            BUILD / "examples/gmm-score",
            "--utt2spk=utt2spk",
            "--context=3",
            feats,
            "transform.mat",
            "gmm/final.dubm",
            "ark,t:-",
        )
        errors = [abs(a - b) for a, b in zip(actual, expected, strict=True)]
        print(f"gmm-score {feats}: {len(errors)} frames, largest difference {max(errors):.2g}")
        record_result(feats, all(error <= 1e-3 for error in errors))


check_samples(DIRECTORY / "samples")
check_public(DIRECTORY / "public")
check_pipeline(DIRECTORY / "pipeline")
all_paths = [*(DIRECTORY / "samples").rglob("*"), *(DIRECTORY / "public").rglob("*")]
unread = [
    p.name for p in all_paths if p.is_file() and p not in visited and "expected" not in p.parts
]
print("not read:", *sorted(unread))
print(f"{sum(results)} of {len(results)} checks passed")
sys.exit(not all(results))
