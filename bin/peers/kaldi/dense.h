// The rows of the catalog, on operands that match their descriptions.
#ifndef KM_BIN_PEERS_KALDI_DENSE_H
#define KM_BIN_PEERS_KALDI_DENSE_H

#include <deque>
#include <numeric>
#include <sstream>

#include "bin/peers/kaldi/calls.h"
#include "bin/peers/kaldi/row.h"

struct Description {
  std::string kind, values;
  int rows = 0, cols = 0, limit = 0, limit2 = 0;
};

inline std::vector<int32> MakeIndexes(const Description &d) {
  std::mt19937 engine = MakeSeededEngine();
  const auto draw_below = [&](int limit) {
    return static_cast<int32>(engine() % std::max(limit, 1));
  };
  std::vector<int32> list(d.cols);
  if (d.values == "indexes" && d.limit == d.cols) {
    std::iota(list.begin(), list.end(), 0);
    std::shuffle(list.begin(), list.end(), engine);
    return list;
  }
  for (int i = 0; i < d.cols; i++) {
    if (d.values == "offsets") {
      list[i] = draw_below(2 * d.limit + 1) - d.limit;
    } else if (d.values == "ranges") {
      list[i] = i % 2 ? std::min(list[i - 1] + draw_below(8), d.limit) : draw_below(d.limit + 1);
    } else {
      list[i] = draw_below(d.values == "positions" && i % 2 ? d.limit2 : d.limit);
    }
  }
  return list;
}

template <typename Real>
CuMatrix<Real> MakeValues(const Description &d) {
  if (d.values == "normal" || d.values == "same") return MakeNormalMatrix<Real>(d.rows, d.cols);
  const bool constant = d.values == "zeros" || d.values == "factors";
  CuMatrix<Real> m =
      constant ? CuMatrix<Real>(d.rows, d.cols) : MakeRandomMatrix<Real>(d.rows, d.cols, false);
  if (d.values == "factors") m.Set(1);
  if (d.values == "positive") m.Add(0.5);
  if (d.values == "signed") m.Scale(2), m.Add(-1);
  return m;
}

template <typename Real>
void TimeDense(const Row &row) try {
  enum { kOperation, kScalars, kLabels, kOperands };
  static const Calls<Real> calls = MakeAllCalls<Real>();
  const auto found = calls.find(row.call.at(kOperation));
  if (found == calls.end()) return;

  Operands<Real> x;
  x.on_gpu = on_gpu;
  std::istringstream scalars(row.call.at(kScalars));
  for (double &scalar : x.scalars) {
    std::string text;
    scalars >> text;
    scalar = std::stod(text);
  }
  std::deque<CuMatrix<Real>> storage;
  for (size_t i = kOperands; i < row.call.size(); i++) {
    Description d;
    std::istringstream(row.call[i]) >> d.kind >> d.rows >> d.cols >> d.values >> d.limit >>
        d.limit2;
    auto &operand = x.at.at(i - kOperands);
    if (d.kind == "array") {
      operand.SetIndexes(MakeIndexes(d));
      continue;
    }
    CuMatrix<Real> values = d.values == "same" && i > kOperands ? storage[0] : MakeValues<Real>(d);
    CuMatrix<Real> &m = storage.emplace_back();
    m.Swap(&values);
    operand.matrix = std::make_unique<kaldi::CuSubMatrix<Real>>(m, 0, d.rows, 0, d.cols);
    operand.vector = std::make_unique<kaldi::CuSubVector<Real>>(m, 0);
  }
  std::mt19937 engine = MakeSeededEngine();
  x.labels.resize(std::stoi(row.call.at(kLabels)));
  for (auto &label : x.labels) {
    label = {static_cast<int32>(engine() % storage[0].NumRows()),
             static_cast<int32>(engine() % storage[0].NumCols()), 0.5};
  }
  row.Time([&, call = found->second] { call(x); });
} catch (const Unsupported &) {
  return;
}

template <typename Real>
void TimeTransfer(const Row &row) {
  CuMatrix<Real> device = MakeNormalMatrix<Real>(row.rows, row.cols);
  kaldi::Matrix<Real> host(device);
  row.TimeIfNamed("upload", [&] { device.CopyFromMat(host); });
  row.TimeIfNamed("download", [&] { device.CopyToMat(&host); });
}

// Resizes 256 matrices, in random order, between empty and a fixed random shape.
template <typename Real>
void TimeResize(const Row &row) {
  struct Slot {
    CuMatrix<Real> matrix;
    int rows = 0, cols = 0;
  };
  std::vector<Slot> slots(256);
  std::mt19937 engine = MakeSeededEngine();
  for (Slot &slot : slots) {
    for (int *side : {&slot.rows, &slot.cols}) {
      const int root = std::uniform_int_distribution(1, 10)(engine);
      *side = root * root * row.rows;
    }
  }
  std::vector<uint8_t> slot_indexes(65536);
  std::generate(slot_indexes.begin(), slot_indexes.end(), engine);
  row.Time([&] {
    for (const uint8_t slot_index : slot_indexes) {
      Slot &slot = slots[slot_index];
      const bool empty = slot.matrix.NumRows() == 0;
      slot.matrix.Resize(empty ? slot.rows : 0, empty ? slot.cols : 0, kUndefined);
    }
  });
}

#endif
