// A row of `kmat-bench --list`, and how it is timed.
#ifndef KM_BIN_PEERS_KALDI_ROW_H
#define KM_BIN_PEERS_KALDI_ROW_H

#include <cudamatrix/cu-matrix-lib.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

using kaldi::CuMatrix;
using kaldi::CuVector;
using kaldi::kNoTrans;
using kaldi::kTrans;
using kaldi::kUndefined;

inline bool on_gpu;
inline double batch_seconds = 0.004;
inline volatile double result;  // keeps calls that only return a value

struct Row {
  std::string label, name;  // as listed, and without the -f64 suffix
  int rows = 0, cols = 0;
  std::vector<std::string> call;  // for a row of the catalog, the fields of describe_call

  // Times `run` if this row has that name.
  template <typename Run>
  void TimeIfNamed(const std::string &expected_name, const Run &run) const {
    if (name == expected_name) Time(run);
  }

  template <typename Run>
  void Time(const Run &run) const {
    TimeBatch(1, run);
    const int calls = static_cast<int>(std::clamp(batch_seconds / TimeBatch(1, run), 1.0, 2000.0));
    std::array<double, 5> seconds{};
    for (double &batch : seconds) batch = TimeBatch(calls, run);
    std::sort(seconds.begin(), seconds.end());
    printf("%s\t%d\t%d\t%.4f\n", label.c_str(), rows, cols, std::max(1e6 * seconds[2], 1e-4));
    fflush(stdout);
  }

 private:
  static void SynchronizeDevice() {
#if HAVE_CUDA
    if (on_gpu) cudaDeviceSynchronize();
#endif
  }

  template <typename Run>
  static double TimeBatch(int calls, const Run &run) {
    SynchronizeDevice();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; i++) run();
    SynchronizeDevice();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }
};

inline std::mt19937 MakeSeededEngine() {
  std::seed_seq seed = {1};
  return std::mt19937(seed);
}

// Kaldi's random fills take longer than most rows, so this cycles through precomputed samples.
template <typename Real>
CuMatrix<Real> MakeRandomMatrix(int rows, int cols, bool normal) {
  constexpr int kSampleCount = 1000003;
  static kaldi::Vector<Real> lists[2];
  kaldi::Vector<Real> &list = lists[normal];
  static int next = 0;
  if (list.Dim() == 0) {
    list.Resize(kSampleCount);
    normal ? list.SetRandn() : list.SetRandUniform();
  }
  kaldi::Matrix<Real> host(rows, cols, kUndefined);
  for (int r = 0; r < rows; r++) {
    for (int c = 0, count = 0; c < cols; c += count, next = (next + count) % kSampleCount) {
      count = std::min(cols - c, kSampleCount - next);
      std::copy_n(list.Data() + next, count, host.RowData(r) + c);
    }
  }
  CuMatrix<Real> m;
  m.Swap(&host);
  return m;
}

template <typename Real>
CuMatrix<Real> MakeNormalMatrix(int rows, int cols, Real deviation = 1) {
  CuMatrix<Real> m = MakeRandomMatrix<Real>(rows, cols, true);
  if (deviation != 1) m.Scale(deviation);
  return m;
}

#endif
