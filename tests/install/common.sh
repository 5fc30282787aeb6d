#!/bin/bash
# Sourced by this directory's scripts, which then work in a temporary directory outside the checkout.
set -euo pipefail
shopt -s inherit_errexit

here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
root=$(realpath "$here/../..")
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
# The Meson that configured the build under test, or else the one that ./run installed, if any.
# shellcheck disable=SC2034  # the scripts that source this file use it
meson=${MESON:-$(PATH=$root/build/python/bin:$PATH command -v meson || echo meson)}
export KMAT_DEVICE=cpu
unset LD_LIBRARY_PATH DESTDIR

print_message() { echo "${0##*/}: $*"; }
fail() { print_message "FAILED: $*" >&2 && exit 1; }

# run_quietly COMMAND...  shows the command's output only if it fails.
run_quietly() { "$@" >"$scratch/log" 2>&1 || { tail -n 100 "$scratch/log" >&2 && fail "$*"; }; }

# expect_scores GMM_SCORE KMAT_COPY  compares a build of examples/gmm-score.c with Kaldi.
expect_scores() {
  local data=$root/tests/io/data
  "$1" --context 1 --utt2spk "$data/utt2spk" "ark:$data/feats.ark" "$data/transform.mat" \
    "$data/model.dubm" ark,t:- | xargs -n 1 >"$scratch/scores"
  "$2" --type=vector "ark:$data/loglikes.ark" ark,t:- | xargs -n 1 | paste "$scratch/scores" - |
    awk '$1 ~ /^-?[0-9]/ { numbers++; wrong += NF != 2 || ($1 - $2) ^ 2 > 1e-8; next }
         { wrong += $1 != $2 }
         END { exit wrong || !numbers }' || fail "$1 does not give Kaldi's scores"
}
