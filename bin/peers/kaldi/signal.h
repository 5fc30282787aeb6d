// Transforms. Kaldi's matrix library does them on the CPU only, in place, and fastest for a power
// of two.
#ifndef KM_BIN_PEERS_KALDI_SIGNAL_H
#define KM_BIN_PEERS_KALDI_SIGNAL_H

#include <matrix/matrix-functions.h>
#include <matrix/srfft.h>

#include "bin/peers/kaldi/row.h"

template <typename Real>
void TimeTransform(const Row &row) {
  if (on_gpu || row.cols < 4) return;
  kaldi::Matrix<Real> x(MakeNormalMatrix<Real>(row.rows, row.cols)), out(row.rows, row.cols);
  const auto time_transform = [&](const char *name, const auto &transform) {
    row.TimeIfNamed(name, [&] {
      for (int r = 0; r < row.rows; r++) {
        kaldi::SubVector<Real> row_elements(out, r);
        row_elements.CopyFromVec(x.Row(r));
        transform(&row_elements);
      }
    });
  };
  if (row.cols & (row.cols - 1)) {
    time_transform("RealFft", [](auto *row_elements) { kaldi::RealFft(row_elements, true); });
    time_transform("ComplexFft", [](auto *row_elements) { kaldi::ComplexFft(row_elements, true); });
    return;
  }
  kaldi::SplitRadixRealFft<Real> real(row.cols);
  kaldi::SplitRadixComplexFft<Real> complex(row.cols / 2);
  time_transform("RealFft", [&](auto *row_elements) { real.Compute(row_elements->Data(), true); });
  time_transform("ComplexFft",
                 [&](auto *row_elements) { complex.Compute(row_elements->Data(), true); });
}

#endif
