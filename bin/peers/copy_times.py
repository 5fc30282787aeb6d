"""Times kmat-copy beside Kaldi's copy-feats, on 40-column filterbank features of real speech.

Needs Kaldi's programs on PATH, GNU time, and 16 kHz WAV files, whose features are repeated under
new keys up to the number of frames asked for. Each figure is the best of several alternating runs,
from start to exit, and the two programs' outputs are compared.
"""

import argparse
import filecmp
import itertools
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Workload(NamedTuple):
    name: str
    source: str
    output: str = "ark"
    kmat_options: tuple[str, ...] = ()
    kaldi_options: tuple[str, ...] = ()


WORKLOADS = [
    Workload("binary copy", "binary"),
    Workload("decoding", "compressed"),
    Workload("encoding", "binary", "ark", ("--compress=1",), ("--compress=true",)),
    Workload("text reading", "text"),
    Workload("text writing", "binary", "ark,t", ("--digits=7",)),
]
EXACT_TEXT = Workload("exact text", "binary", "ark,t")


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def run_command(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_inputs(directory: Path, wavs: list[Path], frames: int) -> None:
    (directory / "wav.scp").write_text("".join(f"w{i} {wav}\n" for i, wav in enumerate(wavs)))
    run_command(
        "compute-fbank-feats",
        "--dither=0",
        "--num-mel-bins=40",
        f"scp:{directory}/wav.scp",
        f"ark,scp:{directory}/once,{directory}/once.scp",
    )
    locations = [
        line.split(maxsplit=1)[1] for line in (directory / "once.scp").read_text().splitlines()
    ]
    lengths = [
        int(n) for n in run_command("feat-to-len", f"ark:{directory}/once", "ark,t:-").split()[1::2]
    ]
    with (directory / "all.scp").open("w") as script:
        for i, (location, length) in enumerate(
            itertools.cycle(zip(locations, lengths, strict=True))
        ):
            if frames <= 0:
                break
            script.write(f"u{i:08} {location}\n")
            frames -= length
    run_command("copy-feats", f"scp:{directory}/all.scp", f"ark:{directory}/binary")
    run_command(
        "copy-feats", "--compress=true", f"ark:{directory}/binary", f"ark:{directory}/compressed"
    )
    run_command("copy-feats", f"ark:{directory}/binary", f"ark,t:{directory}/text")


def measure_cost(command: list[str], source: Path, output: str, target: Path) -> Cost:
    target.unlink(missing_ok=True)
    memory = target.with_name("memory")
    start = time.perf_counter()
    run_command("time", "-f", "%M", "-o", memory, *command, f"ark:{source}", f"{output}:{target}")
    return Cost(time.perf_counter() - start, int(memory.read_text()) / 1024)


def compare_programs(
    kmat: str, directory: Path, workload: Workload, repeats: int
) -> tuple[Cost, Cost]:
    kmat_cost, kaldi_cost, source = [], [], directory / workload.source
    for _ in range(repeats):
        kmat_cost.append(
            measure_cost(
                [kmat, *workload.kmat_options], source, workload.output, directory / "kmat-output"
            )
        )
        kaldi_cost.append(
            measure_cost(
                ["copy-feats", *workload.kaldi_options],
                source,
                workload.output,
                directory / "kaldi-output",
            )
        )
    if workload != EXACT_TEXT and not filecmp.cmp(
        directory / "kmat-output", directory / "kaldi-output", shallow=False
    ):
        raise SystemExit(f"{workload.name}: the outputs differ")
    return min(kmat_cost), min(kaldi_cost)


def measure_tenfold(kmat: str, directory: Path, workload: Workload, repeats: int) -> Cost:
    larger, once = directory / "larger", (directory / workload.source).read_bytes()
    with larger.open("wb") as file:
        file.writelines([once] * 10)
    return min(
        measure_cost(
            [kmat, *workload.kmat_options], larger, workload.output, directory / "kmat-output"
        )
        for _ in range(repeats)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kmat_copy", help="the program to time")
    parser.add_argument(
        "--wavs",
        type=Path,
        default=Path("/usr/share/pocketsphinx/test/data"),
        help="a directory of speech; by default, that of Debian's pocketsphinx-testdata",
    )
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--folder",
        dest="output_directory",
        help="the directory for temporary files: 1.5 GB, or 10 GB with --tenfold",
    )
    parser.add_argument(
        "--tenfold", action="store_true", help="also time kmat on ten times the data"
    )
    args = parser.parse_args()
    wavs = sorted(args.wavs.rglob("*.wav"))
    if not wavs:
        parser.error(f"no WAV files under {args.wavs}")

    with tempfile.TemporaryDirectory(dir=args.output_directory) as name:
        directory = Path(name)
        make_inputs(directory, wavs, args.frames)
        print(f"{'':14}{'kmat s':>8}{'MiB':>6}{'Kaldi s':>9}{'MiB':>6}{'speed-up':>10}")
        ratios = {}
        for workload in (*WORKLOADS, EXACT_TEXT):
            kmat_cost, kaldi_cost = compare_programs(
                args.kmat_copy, directory, workload, args.repeats
            )
            ratios[workload] = kaldi_cost.seconds / kmat_cost.seconds
            line = f"{workload.name:14}{kmat_cost.seconds:8.3f}{kmat_cost.mebibytes:6.0f}"
            line += f"{kaldi_cost.seconds:9.3f}{kaldi_cost.mebibytes:6.0f}{ratios[workload]:9.1f}x"
            if args.tenfold:
                large = measure_tenfold(args.kmat_copy, directory, workload, args.repeats)
                line += f"   tenfold: {large.seconds / kmat_cost.seconds:.1f}x the time"
                line += f", {large.mebibytes:.0f} MiB"
            print(line, flush=True)
        mean = statistics.geometric_mean(ratios[workload] for workload in WORKLOADS)
        print(f"geometric mean of the first five: {mean:.1f}x")


if __name__ == "__main__":
    main()
