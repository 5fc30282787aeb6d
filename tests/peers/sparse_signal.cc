/* Sparse matrices and transforms against Kaldi's, on the same random inputs. */
#include <matrix/matrix-lib.h>
#include <matrix/sparse-matrix.h>
#include <matrix/srfft.h>

#include <sstream>

// These come first, so that only the harness's own names get C linkage.
#include <check.h>
#include <kmat/kmat.h>
extern "C" {
#include "tests/support/harness.h"
}

using namespace kaldi;

namespace {

template <typename Real>
constexpr KmDtype kDtype = sizeof(Real) == 4 ? KM_F32 : KM_F64;

template <typename Real>
KmMatrix MakeView(Matrix<Real> &m) {
  return km_matrix_wrap(m.Data(), kDtype<Real>, m.NumRows(), m.NumCols(), m.Stride());
}

template <typename Real>
Matrix<Real> MakeRandom(int rows, int cols, bool trans = false) {
  Matrix<Real> m(trans ? cols : rows, trans ? rows : cols);
  m.SetRandn();
  return m;
}

/* Runs both on copies of `start`. The tolerance is for Kaldi's error at prime lengths. */
template <typename Real, typename KmatCall, typename KaldiCall>
void Compare(const char *name, const Matrix<Real> &start, KmatCall kmat_call,
             KaldiCall kaldi_call) {
  Matrix<Real> actual(start), expected(start);
  ck_ok(kmat_call(KM_REF(MakeView(actual))));
  kaldi_call(expected);
  const double size = expected.LargestAbsElem();
  actual.AddMat(-1, expected);
  ck_assert_msg(actual.LargestAbsElem() <= (sizeof(Real) == 4 ? 1e-4 : 1e-13) * size,
                "%s on %dx%d differs by %g in %g", name, actual.NumRows(), actual.NumCols(),
                actual.LargestAbsElem(), size);
}

/* Converts through Kaldi's binary format. */
template <typename Real>
KmSparseMatrix ImportSparse(const SparseMatrix<Real> &reference) {
  std::ostringstream out;
  out << '\0' << 'B';
  reference.Write(out, true);
  const std::string bytes = out.str();
  KmSparseMatrix result = {};
  result.dtype = kDtype<Real>;
  KmReader *reader;
  ck_ok(km_reader_open_memory(&reader, bytes.data(), bytes.size(), 0));
  ck_ok(km_sparse_matrix_read(&result, reader));
  ck_ok(km_reader_close(reader));
  ck_assert_int_eq(result.count, reference.NumElements());
  return result;
}

template <typename Real>
void CompareSparse(int rows, int cols, int width, bool trans) {
  const MatrixTransposeType op = trans ? kTrans : kNoTrans;
  const KmTrans t = trans ? KM_TRANS : KM_NO_TRANS;
  SparseMatrix<Real> reference(trans ? cols : rows, trans ? rows : cols);
  reference.SetRandn(0.7);
  KmSparseMatrix s = ImportSparse(reference);
  Matrix<Real> right = MakeRandom<Real>(cols, width), left = MakeRandom<Real>(width, rows);
  Matrix<Real> same = MakeRandom<Real>(rows, cols), transposed = MakeRandom<Real>(cols, rows);
  Compare(
      "CopyToMat", same, [&](auto *m) { return km_sparse_matrix_copy_to_mat(&s, m, t); },
      [&](auto &m) { reference.CopyToMat(&m, op); });
  Compare(
      "AddSmat", same, [&](auto *m) { return km_matrix_add_smat(m, 0.5, &s, t); },
      [&](auto &m) { m.AddSmat(0.5, reference, op); });
  Compare(
      "AddSmatMat", MakeRandom<Real>(rows, width),
      [&](auto *m) { return km_matrix_add_smat_mat(m, 0.5, &s, t, KM_REF(MakeView(right)), -2); },
      [&](auto &m) { m.AddSmatMat(0.5, reference, op, right, -2); });
  Compare(
      "AddMatSmat", MakeRandom<Real>(width, cols),
      [&](auto *m) { return km_matrix_add_mat_smat(m, 0.5, KM_REF(MakeView(left)), &s, t, -2); },
      [&](auto &m) { m.AddMatSmat(0.5, left, reference, op, -2); });
  ck_assert_double_eq_tol(km_matrix_trace_mat_smat(KM_REF(MakeView(transposed)), &s, t),
                          TraceMatSmat(transposed, reference, op),
                          sizeof(Real) == 4 ? 1e-4 : 1e-12);

  std::vector<int32> row_indexes = {reference.NumRows() - 1, 0, 0, reference.NumRows() / 2};
  const KmArray indexes = km_array_wrap(row_indexes.data(), 4);
  SparseMatrix<Real> selected;
  selected.SelectRows(row_indexes, reference);
  ck_ok(km_sparse_matrix_select_rows(&s, &indexes, &s));
  Compare(
      "SelectRows", MakeRandom<Real>(4, reference.NumCols()),
      [&](auto *m) { return km_sparse_matrix_copy_to_mat(&s, m, KM_NO_TRANS); },
      [&](auto &m) { selected.CopyToMat(&m); });
  ck_ok(km_sparse_matrix_assign_indexes(&s, &indexes, nullptr, reference.NumRows(), t));
  Compare(
      "SparseMatrix(indexes)", MakeRandom<Real>(4, reference.NumRows(), trans),
      [&](auto *m) { return km_sparse_matrix_copy_to_mat(&s, m, KM_NO_TRANS); },
      [&](auto &m) { SparseMatrix<Real>(row_indexes, reference.NumRows(), op).CopyToMat(&m); });
  km_sparse_matrix_free(&s);
}

template <typename Real>
void CompareTransforms(int cols, bool forward) {
  const Matrix<Real> x = MakeRandom<Real>(19, cols);
  const auto real = [&](auto *m) { return km_matrix_real_fft(m, m, forward); };
  const auto complex = [&](auto *m) { return km_matrix_complex_fft(m, m, forward); };
  const auto for_each_row = [](auto transform) {
    return [transform](Matrix<Real> &m) {
      for (int r = 0; r < m.NumRows(); r++) transform(SubVector<Real>(m, r));
    };
  };
  Compare("RealFft", x, real, for_each_row([&](auto row) { RealFft(&row, forward); }));
  Compare("ComplexFft", x, complex, for_each_row([&](auto row) { ComplexFft(&row, forward); }));
  Compare("ComputeDctMatrix", x, km_matrix_compute_dct_matrix,
          [](auto &m) { ComputeDctMatrix(&m); });
  if (cols & (cols - 1)) return;
  SplitRadixRealFft<Real> real_plan(cols);
  SplitRadixComplexFft<Real> complex_plan(cols / 2);
  Compare("SplitRadixRealFft", x, real,
          for_each_row([&](auto row) { real_plan.Compute(row.Data(), forward); }));
  Compare("SplitRadixComplexFft", x, complex,
          for_each_row([&](auto row) { complex_plan.Compute(row.Data(), forward); }));
}

constexpr int kShapes[][3] = {{1, 1, 1}, {7, 19, 33}, {60, 45, 130}};
constexpr int kLengths[] = {4, 30, 134, 400, 512};

START_TEST(sparse_agrees_with_kaldi) {
  for (const auto &[rows, cols, width] : kShapes) {
    CompareSparse<float>(rows, cols, width, _i);
    CompareSparse<double>(rows, cols, width, _i);
  }
}
END_TEST

START_TEST(transforms_agree_with_kaldi) {
  for (const int cols : kLengths) {
    CompareTransforms<float>(cols, _i);
    CompareTransforms<double>(cols, _i);
  }
}
END_TEST

}  // namespace

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, sparse_agrees_with_kaldi, 0, 2);
  tcase_add_loop_test(tests, transforms_agree_with_kaldi, 0, 2);
}
