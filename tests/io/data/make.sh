#!/bin/sh
# Regenerates the files here. Needs Kaldi 5.5's programs and a python3 with NumPy on PATH, and
# Debian's pocketsphinx-testdata. NOTICE credits the speech.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cards=/usr/share/pocketsphinx/test/data/cards

printf 'one %s\ntwo %s\n' $cards/002.wav $cards/004.wav |
  compute-mfcc-feats --dither=0 scp:- "ark,scp:$scratch/all.ark,$scratch/all.scp"
awk 'NR == 1 { print "a", $2 "[30:69]"; print "b", $2 "[80:83]" } NR == 2 { print "c", $2 "[40:58]" }' \
  "$scratch/all.scp" | copy-feats scp:- ark:feats.ark
copy-feats ark:feats.ark ark,t:feats.txt
copy-feats ark:feats.txt ark:feats_from_text.ark
for method in 1 2 3 4 5 6 7; do
  copy-feats --compress=true --compression-method=$method ark:feats.ark ark:method$method.ark
  copy-feats ark:method$method.ark ark:decoded$method.ark
done
printf 'a [ ]\nb [ 0 255 ]\n' | copy-feats --compress=true ark:- ark:empty_cm.ark
compute-cmvn-stats ark:feats.ark ark:stats.ark
matrix-sum-rows ark:feats.ark ark:sums.ark
copy-vector ark:sums.ark ark,t:sums.txt
feat-to-len ark:feats.ark ark:lengths.ark
feat-to-len ark:feats.ark ark,t:lengths.txt
copy-feats-to-htk --output-dir="$scratch" ark:feats.ark
cp "$scratch/b.fea" b.htk
printf 'a 7 -1 2147483647 \nb \nc 4 \n' >ali.txt
copy-int-vector ark:ali.txt ark:ali.ark
echo '[ 7 -1 2147483647 ]' | copy-int-vector - list.vec

printf 'a x\nb y\nc x\n' >utt2spk
printf 'x a c \ny b \n' >spk2utt
compute-cmvn-stats --spk2utt=ark:spk2utt ark:feats.ark "ark:$scratch/cmvn"
apply-cmvn --norm-vars=true --utt2spk=ark:utt2spk "ark:$scratch/cmvn" ark:feats.ark ark:- |
  splice-feats --left-context=1 --right-context=1 ark:- "ark:$scratch/spliced"
est-pca --dim=6 --normalize-mean=true "ark:$scratch/spliced" transform.mat
transform-feats transform.mat "ark:$scratch/spliced" "ark:$scratch/x"
gmm-global-init-from-feats --num-threads=1 --num-gauss=3 --num-iters=4 "ark:$scratch/x" model.dubm
gmm-global-copy --binary=false model.dubm model.txt
gmm-global-get-frame-likes model.dubm "ark:$scratch/x" ark:loglikes.ark
gmm-global-get-post --n=2 model.dubm "ark:$scratch/x" ark:post.ark
copy-post ark:post.ark ark,t:post.txt
post-to-smat --dim=5 ark:post.ark ark:sparse.ark
post-to-smat --dim=5 ark:post.ark ark,t:sparse.txt

python3 - $cards/001.wav <<'END'
import sys, wave
with wave.open(sys.argv[1]) as whole, wave.open("speech.wav", "wb") as part:
    part.setparams(whole.getparams())
    whole.setpos(4000)
    part.writeframes(whole.readframes(3300))
END
echo 'a speech.wav' | compute-fbank-feats --dither=0 --num-mel-bins=40 scp:- "scp:echo a fbank.mat |"

python3 - <<'END'
import numpy as np
m = np.arange(1, 7).reshape(2, 3)
np.save("c_f4.npy", m.astype("<f4"))
np.save("fortran_big_f8.npy", np.asfortranarray(m.astype(">f8")))
np.save("i8.npy", np.array([7, -1, 2147483647], "<i8"))
END
