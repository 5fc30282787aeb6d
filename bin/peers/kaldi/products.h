// Dense and sparse products. A name such as AddMatSmat-T-k2048-e32 gives the transposes, the inner
// dimension and the entries in each row of the sparse matrix.
#ifndef KM_BIN_PEERS_KALDI_PRODUCTS_H
#define KM_BIN_PEERS_KALDI_PRODUCTS_H

#include "bin/peers/kaldi/row.h"

// A matrix that is rows x cols once `letter`, N or T, has been applied to it.
template <typename Real>
CuMatrix<Real> MakeFactor(int rows, int cols, char letter) {
  return letter == 'T' ? MakeNormalMatrix<Real>(cols, rows) : MakeNormalMatrix<Real>(rows, cols);
}

inline kaldi::MatrixTransposeType ParseTranspose(char letter) {
  return letter == 'T' ? kTrans : kNoTrans;
}

inline int ParseNumberAfter(const Row &row, const char *tag) {
  return std::stoi(row.name.substr(row.name.find(tag) + 2));
}

template <typename Real>
void TimeProduct(const Row &row) {
  const char *transposes = &row.name[row.name.find('-') + 1];
  const int k = ParseNumberAfter(row, "-k");
  const auto a = MakeFactor<Real>(row.rows, k, transposes[0]),
             b = MakeFactor<Real>(k, row.cols, transposes[1]);
  CuMatrix<Real> out(row.rows, row.cols);
  row.Time([&] {
    out.AddMatMat(1, a, ParseTranspose(transposes[0]), b, ParseTranspose(transposes[1]), 0);
  });
}

template <typename Real>
void TimeSparseProduct(const Row &row) {
  const bool on_right = row.name.rfind("AddMatSmat", 0) == 0;
  const auto op = ParseTranspose(row.name[row.name.find('-') + 1]);
  const int k = ParseNumberAfter(row, "-k"), entries = ParseNumberAfter(row, "-e");
  const int outer = on_right ? row.cols : row.rows;
  const int rows = on_right == (op == kTrans) ? outer : k, cols = outer + k - rows;
  std::mt19937 engine = MakeSeededEngine();
  std::vector<std::vector<std::pair<int, Real>>> pairs(rows);
  const int span = cols / entries;
  for (auto &row_elements : pairs) {
    for (int i = 0; i < entries; i++) row_elements.emplace_back(i * span + engine() % span, 1.5);
  }
  const kaldi::CuSparseMatrix<Real> sparse(kaldi::SparseMatrix<Real>(cols, pairs));
  const auto dense =
      on_right ? MakeNormalMatrix<Real>(row.rows, k) : MakeNormalMatrix<Real>(k, row.cols);
  CuMatrix<Real> out(row.rows, row.cols);
  row.Time([&] {
    on_right ? out.AddMatSmat(1, dense, sparse, op, 0) : out.AddSmatMat(1, sparse, op, dense, 0);
  });
}

#endif
