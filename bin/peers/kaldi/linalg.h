// The factorisations, and the operations on packed matrices.
#ifndef KM_BIN_PEERS_KALDI_LINALG_H
#define KM_BIN_PEERS_KALDI_LINALG_H

#include <matrix/matrix-functions.h>

#include <map>

#include "bin/peers/kaldi/row.h"

// `square` is normal noise, `sp` and `definite` are square square^T + n I, and `tp` is their
// factor.
template <typename Real>
struct Inputs {
  kaldi::Matrix<Real> square, definite;
  kaldi::SpMatrix<Real> sp;
  kaldi::TpMatrix<Real> tp;

  explicit Inputs(int n) : square(MakeNormalMatrix<Real>(n, n)), definite(n, n), sp(n), tp(n) {
    sp.AddToDiag(n);
    sp.AddMat2(1, square, kNoTrans, 1);
    tp.Cholesky(sp);
    definite.CopyFromSp(sp);
  }

  static const Inputs &GetCached(int n) {
    static std::map<int, Inputs> cache;
    return cache.try_emplace(n, n).first->second;
  }
};

template <typename Real>
void TimeFactorisations(const Row &row) {
  const CuMatrix<Real> definite(Inputs<Real>::GetCached(row.rows).definite);
  CuMatrix<Real> work(definite);
  row.TimeIfNamed("Cholesky", [&] { work.CopyFromMat(definite), work.Cholesky(); });
  row.TimeIfNamed("SymInvertPosDef", [&] { work.CopyFromMat(definite), work.SymInvertPosDef(); });
}

// On the host types. Those that work in place copy their input.
template <typename Real>
void TimeLinalg(const Row &row) {
  if (on_gpu || row.rows != row.cols) return;
  const int n = row.rows;
  const Inputs<Real> &in = Inputs<Real>::GetCached(n);
  const auto &square = in.square, &definite = in.definite;
  const auto &sp = in.sp;
  const auto &tp = in.tp;
  kaldi::Matrix<Real> out(n, n), other(n, n);
  kaldi::SpMatrix<Real> sp_out(sp);
  kaldi::TpMatrix<Real> tp_out(n);
  kaldi::Vector<Real> x(square.Row(0)), y(x), z(x);

#define ROW(name, ...) row.TimeIfNamed(name, [&] { __VA_ARGS__; })
#define SP_COPY (sp_out.CopyFromSp(sp), sp_out)
  ROW("Linalg-Cholesky-packed", tp_out.Cholesky(sp));
  ROW("Linalg-Invert", out.CopyFromMat(definite), out.Invert());
  ROW("Linalg-Invert-sp", SP_COPY.Invert());
  ROW("Linalg-Invert-tp", tp_out.CopyFromTp(tp), tp_out.Invert());
  ROW("Linalg-LogDet", result = square.LogDet());
  ROW("Linalg-OrthogonalizeRows", out.CopyFromMat(square), out.OrthogonalizeRows());
  ROW("matrix_invert_double", out.CopyFromMat(definite), out.InvertDouble());
  ROW("sp_matrix_invert_double", SP_COPY.InvertDouble());
  ROW("tp_matrix_invert_double", tp_out.CopyFromTp(tp), tp_out.InvertDouble());
  ROW("sp_matrix_is_pos_def", result = sp.IsPosDef());
  ROW("sp_matrix_log_det", result = sp.LogDet());
  ROW("sp_matrix_log_pos_def_det", result = sp.LogPosDefDet());
  ROW("vector_solve", y.CopyFromVec(x), y.Solve(tp, kNoTrans));

  ROW("Linalg-Svd", square.Svd(&y, &out, &other));
  ROW("Linalg-Eig-sp", sp.Eig(&y, &out));
  ROW("Linalg-Eig-general", square.Eig(&out, &y, &z));
  ROW("matrix_cond", result = square.Cond());
  ROW("matrix_min_singular_value", result = square.MinSingularValue());
  ROW("sp_matrix_cond", result = sp.Cond());
  ROW("sp_matrix_max_abs_eig", result = sp.MaxAbsEig());
  ROW("sp_matrix_sym_pos_semi_def_eig", sp.SymPosSemiDefEig(&y, &out));
  ROW("sp_matrix_pow", SP_COPY.ApplyPow(0.3));
  ROW("sp_matrix_floor", SP_COPY.ApplyFloor(1));
  ROW("sp_matrix_limit_cond", SP_COPY.LimitCond(1.5));
  ROW("matrix_power", out.CopyFromMat(definite), result = out.Power(0.3));

  ROW("sp_matrix_assign", sp_out.CopyFromSp(sp));
  ROW("sp_matrix_scale", sp_out.Scale(-1));
  ROW("sp_matrix_add_sp", sp_out.AddSp(0.5, sp));
  ROW("sp_matrix_add_to_diag", sp_out.AddToDiag(0.5));
  ROW("sp_matrix_set_diag", sp_out.SetDiag(0.5));
  ROW("sp_matrix_scale_diag", sp_out.ScaleDiag(-1));
  ROW("sp_matrix_add_diag_vec", sp_out.AddDiagVec(0.5, x));
  ROW("sp_matrix_trace", result = sp.Trace());
  ROW("vector_copy_diag_from_sp", y.CopyDiagFromSp(sp));
  ROW("vector_copy_row_from_sp", y.CopyRowFromSp(sp, n / 2));
  ROW("sp_matrix_copy_from_mat", sp_out.CopyFromMat(square, kaldi::kTakeLower));
  ROW("sp_matrix_copy_from_mat-mean", sp_out.CopyFromMat(square, kaldi::kTakeMean));
  ROW("tp_matrix_copy_from_mat", tp_out.CopyFromMat(square, kTrans));
  ROW("matrix_copy_from_sp", out.CopyFromSp(sp));
  ROW("matrix_copy_from_tp", out.CopyFromTp(tp));
  ROW("matrix_add_sp", out.AddSp(Real(0.5), sp));
  ROW("Packed-AddVec2", sp_out.AddVec2(0.5, x));
  ROW("Packed-AddVecVec", sp_out.AddVecVec(0.5, x, y));
  ROW("Packed-AddSpVec", y.AddSpVec(1, sp, x, 0));
  ROW("vector_add_tp_vec", y.AddTpVec(1, tp, kNoTrans, x, 0));
  ROW("vector_add_tp_vec-T", y.AddTpVec(1, tp, kTrans, x, 0));
  ROW("sp_matrix_add_vec2_sp", sp_out.AddVec2Sp(1, x, sp, 0));
  ROW("vector_vec_sp_vec", result = VecSpVec(x, sp, y));
  ROW("sp_matrix_trace_sp_sp", result = TraceSpSp(sp, sp_out));
  ROW("sp_matrix_approx_equal", result = sp.ApproxEqual(sp_out, 2));
  ROW("Packed-AddMat2", sp_out.AddMat2(1, square, kTrans, 0));
  ROW("Packed-AddMat2Vec", sp_out.AddMat2Vec(1, square, kTrans, x, 0));
  ROW("Packed-AddMat2Sp", sp_out.AddMat2Sp(1, square, kNoTrans, sp, 0));
  ROW("Packed-AddSpMat", out.AddSpMat(1, sp, square, kNoTrans, 0));
  ROW("matrix_add_mat_sp", out.AddMatSp(1, square, kNoTrans, sp, 0));
  ROW("matrix_add_tp_mat", out.AddTpMat(1, tp, kNoTrans, square, kNoTrans, 0));
  ROW("matrix_add_mat_tp", out.AddMatTp(1, square, kNoTrans, tp, kNoTrans, 0));
  ROW("sp_matrix_add_tp2", sp_out.AddTp2(1, tp, kNoTrans, 0));
  ROW("sp_matrix_add_tp2_sp", sp_out.AddTp2Sp(1, tp, kNoTrans, sp, 0));

  ROW("matrix_transpose-square", out.Transpose());
  ROW("matrix_compute_dct_matrix", ComputeDctMatrix(&out));
  ROW("matrix_add_mat_mat_mat",
      out.AddMatMatMat(1, square, kNoTrans, definite, kNoTrans, square, kNoTrans, 0));
  ROW("matrix_trace_mat_mat_mat",
      result = TraceMatMatMat(square, kNoTrans, definite, kNoTrans, square, kNoTrans));
#undef SP_COPY
#undef ROW
}

#endif
