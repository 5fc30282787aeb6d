/* Packed matrices, factorizations and solvers against Kaldi's, on the same random inputs. */
#include <matrix/matrix-lib.h>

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
constexpr double kTolerance = sizeof(Real) == 4 ? 3e-4 : 1e-11;

/* kmat views of Kaldi's memory. */
template <typename Real>
KmMatrix MakeView(const Matrix<Real> &m) {
  return km_matrix_wrap(const_cast<Real *>(m.Data()), kDtype<Real>, m.NumRows(), m.NumCols(),
                        m.Stride());
}
template <typename Real>
KmVector MakeView(const Vector<Real> &v) {
  return km_vector_wrap(const_cast<Real *>(v.Data()), kDtype<Real>, v.Dim());
}
template <typename Real>
KmSpMatrix MakeView(const SpMatrix<Real> &m) {
  return {const_cast<Real *>(m.Data()), m.NumRows(), kDtype<Real>};
}
template <typename Real>
KmTpMatrix MakeView(const TpMatrix<Real> &m) {
  return {const_cast<Real *>(m.Data()), m.NumRows(), kDtype<Real>};
}
#define V(object) KM_REF(MakeView(object))

template <typename Real>
Matrix<Real> ToMatrix(const Vector<Real> &v) {
  return Matrix<Real>(SubMatrix<Real>(const_cast<Real *>(v.Data()), 1, v.Dim(), v.Dim()));
}
template <template <typename> class Square, typename Real>
Matrix<Real> ToMatrix(const Square<Real> &m) {
  return Matrix<Real>(m);
}

/* Runs both calls on copies of `start`: `dst` for kmat, and `expected` for Kaldi. */
#define COMPARE(start, kmat_call, kaldi_call)                                         \
  do {                                                                                \
    auto actual = (start), expected = (start);                                        \
    auto view = MakeView(actual), *dst = &view;                                       \
    ck_ok(kmat_call);                                                                 \
    kaldi_call;                                                                       \
    ck_assert_msg(ToMatrix(expected).ApproxEqual(ToMatrix(actual), kTolerance<Real>), \
                  "%s differs at %d", #kaldi_call, n);                                \
  } while (0)
#define COMPARE_SCALAR(actual_value, expected_value)                             \
  do {                                                                           \
    const double reference_value = (expected_value);                             \
    ck_assert_double_eq_tol(actual_value, reference_value,                       \
                            (1 + std::abs(reference_value)) * kTolerance<Real>); \
  } while (0)

template <typename Real>
struct Operands {
  explicit Operands(int n)
      : square(n, n), wide(n, n + 5), v(n), w(n), sp(n), other(n), indefinite(n), tp(n) {
    square.SetRandn();
    square.AddToDiag(3 * std::sqrt(n) + 2);
    v.SetRandn();
    w.SetRandn();
    for (SpMatrix<Real> *m : {&sp, &other}) {
      wide.SetRandn();
      m->AddMat2(1.0 / (n + 5), wide, kNoTrans, 0);
      m->AddToDiag(0.2);
    }
    for (int i = 0; i < n; i++) indefinite(i, i) = i % 2 ? 8 : -8;
    indefinite.AddSp(1, sp);
    tp.Cholesky(sp);
  }
  Matrix<Real> square, wide;
  Vector<Real> v, w;
  SpMatrix<Real> sp, other, indefinite;
  TpMatrix<Real> tp;
};

template <typename Real>
void ComparePacked(int n) {
  const auto [a, wide, v, w, s, s2, indefinite, t] = Operands<Real>(n);
  COMPARE(s, km_sp_matrix_copy_from_mat(dst, V(a), KM_TAKE_MEAN),
          expected.CopyFromMat(a, kTakeMean));
  COMPARE(s, km_sp_matrix_add_vec2(dst, 2, V(v)), expected.AddVec2(2, v));
  COMPARE(s, km_sp_matrix_add_vec_vec(dst, 2, V(v), V(w)), expected.AddVecVec(2, v, w));
  COMPARE(s, km_sp_matrix_add_diag_vec(dst, 2, V(v)), expected.AddDiagVec(2, v));
  COMPARE(s, km_sp_matrix_add_vec2_sp(dst, 2, V(v), V(s2), 3), expected.AddVec2Sp(2, v, s2, 3));
  COMPARE(w, km_vector_add_sp_vec(dst, 2, V(s), V(v), 3), expected.AddSpVec(2, s, v, 3));
  COMPARE_SCALAR(km_vector_vec_sp_vec(V(v), V(s), V(w)), VecSpVec(v, s, w));
  COMPARE_SCALAR(km_sp_matrix_trace_sp_sp(V(s), V(s2)), TraceSpSp(s, s2));
  for (const KmTrans tr : {KM_NO_TRANS, KM_TRANS}) {
    const MatrixTransposeType op = tr ? kTrans : kNoTrans;
    COMPARE(t, km_tp_matrix_copy_from_mat(dst, V(a), tr), expected.CopyFromMat(a, op));
    COMPARE(s, km_sp_matrix_add_mat2(dst, 2, V(a), tr, 3), expected.AddMat2(2, a, op, 3));
    COMPARE(s, km_sp_matrix_add_mat2_vec(dst, 2, V(a), tr, V(v), 3),
            expected.AddMat2Vec(2, a, op, v, 3));
    COMPARE(s, km_sp_matrix_add_mat2_sp(dst, 2, V(a), tr, V(s2), 3),
            expected.AddMat2Sp(2, a, op, s2, 3));
    COMPARE(s, km_sp_matrix_add_tp2(dst, 2, V(t), tr, 3), expected.AddTp2(2, t, op, 3));
    COMPARE(s, km_sp_matrix_add_tp2_sp(dst, 2, V(t), tr, V(s2), 3),
            expected.AddTp2Sp(2, t, op, s2, 3));
    COMPARE(w, km_vector_add_tp_vec(dst, 2, V(t), tr, V(v), 3), expected.AddTpVec(2, t, op, v, 3));
    COMPARE(a, km_matrix_add_sp_mat(dst, 2, V(s), V(a), tr, 3), expected.AddSpMat(2, s, a, op, 3));
    COMPARE(a, km_matrix_add_mat_tp(dst, 2, V(a), tr, V(t), tr, 3),
            expected.AddMatTp(2, a, op, t, op, 3));
    COMPARE(v, km_vector_solve(dst, V(t), tr, dst), expected.Solve(t, op));
  }
  for (const bool binary : {true, false}) {
    std::ostringstream out;
    InitKaldiOutputStream(out, binary);
    out.precision(17);
    s.Write(out, binary);
    const std::string bytes = out.str();
    KmReader *reader;
    ck_ok(km_reader_open_memory(&reader, bytes.data(), bytes.size(), 0));
    COMPARE(s2, km_sp_matrix_read(dst, reader), expected.CopyFromSp(s));
    ck_ok(km_reader_close(reader));
  }
}

template <typename Real>
void CompareFactorizations(int n) {
  const auto [a, wide, v, w, s, s2, indefinite, t] = Operands<Real>(n);
  COMPARE(t, km_tp_matrix_cholesky(dst, V(s2)), expected.Cholesky(s2));
  COMPARE(a, km_matrix_invert(dst, dst, nullptr, nullptr), expected.Invert());
  COMPARE(s, km_sp_matrix_invert(dst, dst, nullptr, nullptr), expected.Invert());
  COMPARE(indefinite, km_sp_matrix_invert_double(dst, dst, nullptr, nullptr),
          expected.InvertDouble());
  COMPARE(t, km_tp_matrix_invert(dst, dst), expected.Invert());
  COMPARE(v, km_matrix_svd(V(wide), dst, nullptr, nullptr), wide.Svd(&expected));
  COMPARE(v, km_sp_matrix_eig(V(indefinite), dst, nullptr),
          (indefinite.Eig(&expected), SortSvd<Real>(&expected, nullptr, nullptr, false)));
  COMPARE(s, km_sp_matrix_pow(dst, dst, -0.5), expected.ApplyPow(-0.5));
  COMPARE(a, km_matrix_power(dst, dst, 0.5), expected.Power(0.5));
  COMPARE(wide, km_matrix_orthogonalize_rows(dst, dst), expected.OrthogonalizeRows());
  int64_t count;
  COMPARE(indefinite, km_sp_matrix_floor(dst, dst, 1, &count),
          ck_assert_int_eq(count, expected.ApplyFloor(1)));
  COMPARE(s, km_sp_matrix_floor_sp(dst, dst, V(s2), 0.8, &count),
          ck_assert_int_eq(count, expected.ApplyFloor(s2, 0.8)));
  COMPARE(s, km_sp_matrix_limit_cond(dst, dst, 3, true, &count),
          ck_assert_int_eq(count, expected.LimitCond(3, true)));
  double sign;
  Real expected_sign;
  COMPARE_SCALAR(km_sp_matrix_log_det(V(indefinite), &sign), indefinite.LogDet(&expected_sign));
  ck_assert_double_eq(sign, expected_sign);
  COMPARE_SCALAR(km_matrix_log_det(V(a), nullptr), a.LogDet());
  COMPARE_SCALAR(km_sp_matrix_log_pos_def_det(V(s)), s.LogPosDefDet());
  COMPARE_SCALAR(km_matrix_cond(V(wide)), wide.Cond());
  COMPARE_SCALAR(km_sp_matrix_max_abs_eig(V(indefinite)), indefinite.MaxAbsEig());
}

template <typename Real>
void CompareSolvers(int n) {
  const auto [a, wide, v, w, s, s2, indefinite, t] = Operands<Real>(n);
  const Operands<Real> other_operands(n);
  double gain;
  for (int choice = 0; choice < 4; choice++) {
    const KmSolverOptions options = {11, 0, choice % 2 == 1, choice / 2 == 1};
    SolverOptions kaldi_options;
    kaldi_options.K = 11;
    kaldi_options.optimize_delta = !options.from_zero;
    kaldi_options.diagonal_precondition = options.diagonal_precondition;
    kaldi_options.print_debug_output = false;
    COMPARE(v, km_solve_quadratic_problem(dst, V(s), V(w), &options, &gain),
            COMPARE_SCALAR(gain, SolveQuadraticProblem(s, w, kaldi_options, &expected)));
    COMPARE(a,
            km_solve_quadratic_matrix_problem(dst, V(s), V(other_operands.square), V(s2), &options,
                                              nullptr),
            SolveQuadraticMatrixProblem(s, other_operands.square, s2, kaldi_options, &expected));
  }
  COMPARE(a,
          km_solve_double_quadratic_matrix_problem(dst, V(other_operands.square), V(s), V(s2),
                                                   V(other_operands.sp), V(other_operands.other),
                                                   nullptr, &gain),
          COMPARE_SCALAR(gain, SolveDoubleQuadraticMatrixProblem(
                                   other_operands.square, s, s2, other_operands.sp,
                                   other_operands.other, SolverOptions(), &expected)));
  LinearCgdOptions kaldi_cgd_options;
  kaldi_cgd_options.max_iters = std::min(n, 4);
  const KmCgdOptions cgd_options = {kaldi_cgd_options.max_iters, 0};
  COMPARE(v, km_linear_cgd(dst, V(s), V(w), &cgd_options, nullptr),
          LinearCgd(kaldi_cgd_options, s, w, &expected));

  OptimizeLbfgs<Real> reference(v, LbfgsOptions());
  KmLbfgs *lbfgs;
  ck_ok(km_lbfgs_new(&lbfgs, V(v), nullptr));
  for (int step = 0; step < std::min(n + 1, 8); step++) {
    const Vector<Real> x(reference.GetProposedValue());
    COMPARE(v, km_lbfgs_get_proposed_value(lbfgs, dst), expected.CopyFromVec(x));
    Vector<Real> gradient(w);
    gradient.AddSpVec(1, s, x, 1);
    const Real value = VecSpVec(x, s, x) / 2 + VecVec(w, x);
    reference.DoStep(value, gradient);
    ck_ok(km_lbfgs_do_step(lbfgs, value, V(gradient), nullptr));
  }
  km_lbfgs_free(lbfgs);
}

template <typename Real>
void CompareAll(int n) {
  ComparePacked<Real>(n);
  CompareFactorizations<Real>(n);
  CompareSolvers<Real>(n);
}

constexpr int kSizes[] = {2, 7, 40, 101};

START_TEST(agrees_with_kaldi) { (_i % 2 ? CompareAll<double> : CompareAll<float>)(kSizes[_i / 2]); }
END_TEST

}  // namespace

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, agrees_with_kaldi, 0, 2 * std::size(kSizes));
}
