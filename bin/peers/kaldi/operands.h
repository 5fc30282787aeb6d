// The arguments of one call as Kaldi's types. Kaldi's Cu types use host memory if there is no GPU.
#ifndef KM_BIN_PEERS_KALDI_OPERANDS_H
#define KM_BIN_PEERS_KALDI_OPERANDS_H

#include <cudamatrix/cu-array.h>
#include <cudamatrix/cu-math.h>
#include <cudamatrix/cu-matrix-lib.h>
#include <matrix/matrix-functions.h>

#include <array>
#include <memory>
#include <vector>

// Thrown in place of a call that Kaldi does not offer for these operands.
struct Unsupported {};

template <typename Real>
struct Operands {
  // One operand, as each type that its kind allows.
  struct Operand {
    std::unique_ptr<kaldi::CuSubMatrix<Real>> matrix;
    std::unique_ptr<kaldi::CuSubMatrix<double>> wide;
    std::unique_ptr<kaldi::CuSubVector<Real>> vector;
    std::vector<int32> numbers;
    kaldi::CuArray<int32> indexes;
    kaldi::CuArray<Int32Pair> pairs;
    // For the methods that take only a type that owns its memory.
    kaldi::CuMatrix<Real> own_matrix;
    kaldi::CuVector<Real> own_vector;

    void SetIndexes(const std::vector<int32> &values) {
      numbers = values;
      indexes = values;
      std::vector<Int32Pair> host_pairs(values.size() / 2);
      for (size_t i = 0; i < host_pairs.size(); i++)
        host_pairs[i] = {values[2 * i], values[2 * i + 1]};
      pairs = host_pairs;
    }
  };

  std::array<Operand, 10> at;
  std::array<double, 4> scalars{};
  std::vector<MatrixElement<Real>> labels;
  bool on_gpu = false;
  kaldi::CuArray<Real *> pointers;

  double result = 0;
  int32 position = 0;
  Real totals[2] = {0, 0};

  const Operand &GetHostOperand(int i) const {
    if (on_gpu) throw Unsupported();
    return at[i];
  }

  kaldi::CuMatrix<Real> &GetOwnedMatrix(int i) {
    if (at[i].own_matrix.NumRows() == 0) at[i].own_matrix = *at[i].matrix;
    return at[i].own_matrix;
  }

  // Returns pointers to the rows of operand `i` that `index_operand` selects, or null for -1.
  const kaldi::CuArray<Real *> &GetRowPointers(int i, int index_operand) {
    if (pointers.Dim() > 0) return pointers;
    std::vector<Real *> rows;
    for (const int32 r : at[index_operand].numbers)
      rows.push_back(r < 0 ? nullptr : at[i].matrix->RowData(r));
    return pointers = rows;
  }
};

#endif
