// The Kaldi call for each operation of the catalog. The timer and the tests share this table.
#ifndef KM_BIN_PEERS_KALDI_CALLS_H
#define KM_BIN_PEERS_KALDI_CALLS_H

#include <cudamatrix/cu-rand.h>

#include <map>
#include <string>

#include "bin/peers/kaldi/operands.h"

// Operand i as a Cu type and as a host type, and scalar i as a number and as a transpose.
#define CM(i) (*x.at[i].matrix)
#define CV(i) (*x.at[i].vector)
#define M(i) x.GetHostOperand(i).matrix->Mat()
#define V(i) x.GetHostOperand(i).vector->Vec()
#define INDEXES(i) x.at[i].indexes
#define PAIRS(i) x.at[i].pairs
#define P(i) static_cast<Real>(x.scalars[i])
#define T(i) (P(i) ? kTrans : kNoTrans)
// For the methods that work only in place.
#define COPY_TO_OUTPUT (V(0).CopyFromVec(V(1)), V(0))
// Kaldi would abort otherwise.
#define REQUIRE(condition) \
  if (!(condition)) throw Unsupported()

#define DEFINE_CALL(name, ...) table[#name] = [](Operands<Real> &x) { __VA_ARGS__; }
#define DEFINE_SCALAR_CALL(name, value) DEFINE_CALL(name, x.result = (value))

template <typename Real>
using Calls = std::map<std::string, void (*)(Operands<Real> &)>;

// The operations whose results can be compared with kmat's.
template <typename Real>
Calls<Real> MakeDeterministicCalls() {
  using namespace kaldi;
  Calls<Real> table;

  // <kmat/copy.h> and <kmat/compare.h>.
  DEFINE_CALL(matrix_set_zero, CM(0).SetZero());
  DEFINE_CALL(vector_set_zero, CV(0).SetZero());
  DEFINE_CALL(matrix_set, CM(0).Set(P(0)));
  DEFINE_CALL(vector_set, CV(0).Set(P(0)));
  DEFINE_CALL(matrix_set_unit, M(0).SetUnit());
  DEFINE_CALL(matrix_set_zero_above_diag, REQUIRE(CM(0).NumRows() == CM(0).NumCols());
              CM(0).SetZeroAboveDiag());
  DEFINE_CALL(matrix_copy_from_mat, CM(0).CopyFromMat(CM(1), T(0)));
  DEFINE_CALL(vector_copy_from_vec, CV(0).CopyFromVec(CV(1)));
  DEFINE_CALL(matrix_copy_rows_from_vec, CM(0).CopyRowsFromVec(CV(1)));
  DEFINE_CALL(matrix_copy_cols_from_vec, CM(0).CopyColsFromVec(CV(1)));
  DEFINE_CALL(matrix_copy_row_from_vec, M(0).CopyRowFromVec(V(1), M(0).NumRows() / 2));
  DEFINE_CALL(matrix_copy_col_from_vec, CM(0).CopyColFromVec(CV(1), CM(0).NumCols() / 2));
  DEFINE_CALL(matrix_copy_diag_from_vec, M(0).CopyDiagFromVec(V(1)));
  DEFINE_CALL(vector_copy_rows_from_mat, CV(0).CopyRowsFromMat(CM(1)));
  DEFINE_CALL(vector_copy_cols_from_mat, V(0).CopyColsFromMat(M(1)));
  DEFINE_CALL(vector_copy_row_from_mat, V(0).CopyRowFromMat(M(1), M(1).NumRows() / 2));
  DEFINE_CALL(vector_copy_col_from_mat, CV(0).CopyColFromMat(CM(1), CM(1).NumCols() / 2));
  DEFINE_CALL(vector_copy_diag_from_mat, V(0).CopyDiagFromMat(M(1)));
  DEFINE_CALL(matrix_copy_lower_to_upper, CM(0).CopyLowerToUpper());
  DEFINE_CALL(matrix_copy_upper_to_lower, CM(0).CopyUpperToLower());
  DEFINE_SCALAR_CALL(matrix_approx_equal, CM(0).ApproxEqual(CM(1), P(0)));
  DEFINE_SCALAR_CALL(vector_approx_equal, V(0).ApproxEqual(V(1), P(0)));
  DEFINE_SCALAR_CALL(matrix_equal, M(0).Equal(M(1)));
  DEFINE_SCALAR_CALL(vector_equal, V(0).ApproxEqual(V(1), 0));
  DEFINE_SCALAR_CALL(matrix_is_zero, M(0).IsZero(P(0)));
  DEFINE_SCALAR_CALL(vector_is_zero, V(0).IsZero(P(0)));
  DEFINE_SCALAR_CALL(matrix_is_unit, M(0).IsUnit(P(0)));
  DEFINE_SCALAR_CALL(matrix_is_diagonal, M(0).IsDiagonal(P(0)));
  DEFINE_SCALAR_CALL(matrix_is_symmetric, M(0).IsSymmetric(P(0)));

  // <kmat/elementwise.h> and <kmat/maths.h>.
  DEFINE_CALL(matrix_scale, CM(0).Scale(P(0)));
  DEFINE_CALL(vector_scale, CV(0).Scale(P(0)));
  DEFINE_CALL(matrix_add, CM(0).Add(P(0)));
  DEFINE_CALL(vector_add, CV(0).Add(P(0)));
  DEFINE_CALL(matrix_add_to_diag, CM(0).AddToDiag(P(0)));
  DEFINE_CALL(matrix_add_mat, CM(0).AddMat(P(0), CM(1), T(1)));
  DEFINE_CALL(vector_add_vec, CV(0).AddVec(P(0), CV(1), P(1)));
  DEFINE_CALL(vector_add_vec2, V(0).AddVec2(P(0), V(1)));
  DEFINE_CALL(matrix_mul_elements, CM(0).MulElements(CM(1)));
  DEFINE_CALL(vector_mul_elements, CV(0).MulElements(CV(1)));
  DEFINE_CALL(matrix_div_elements, CM(0).DivElements(CM(1)));
  DEFINE_CALL(vector_div_elements, CV(0).DivElements(CV(1)));
  DEFINE_CALL(matrix_invert_elements, CM(0).InvertElements());
  DEFINE_CALL(vector_invert_elements, CV(0).InvertElements());
  DEFINE_CALL(matrix_max_elements, CM(0).Max(CM(1)));
  DEFINE_CALL(matrix_min_elements, CM(0).Min(CM(1)));
  DEFINE_CALL(matrix_add_mat_mat_elements, CM(0).AddMatMatElements(P(0), CM(1), CM(2), P(1)));
  DEFINE_CALL(vector_add_vec_vec, CV(0).AddVecVec(P(0), CV(1), CV(2), P(1)));
  DEFINE_CALL(vector_add_vec_div_vec, V(0).AddVecDivVec(P(0), V(1), V(2), P(1)));
  DEFINE_CALL(matrix_set_mat_mat_div_mat, CM(0).SetMatMatDivMat(CM(1), CM(2), CM(3)));
  DEFINE_CALL(vector_replace_value, CV(0).ReplaceValue(P(0), P(1)));
  DEFINE_CALL(matrix_equal_element_mask, CM(1).EqualElementMask(CM(2), &x.GetOwnedMatrix(0)));
  DEFINE_CALL(matrix_heaviside, CM(0).Heaviside(CM(1)));
  DEFINE_CALL(matrix_floor, CM(0).Floor(CM(1), P(0)));
  DEFINE_CALL(vector_floor, CV(0).Floor(CV(1), P(0)));
  DEFINE_CALL(matrix_ceiling, CM(0).Ceiling(CM(1), P(0)));
  DEFINE_CALL(vector_ceiling, CV(0).Ceiling(CV(1), P(0)));
  DEFINE_CALL(vector_floor_count, {
    int32 n;
    V(0).Floor(V(1), P(0), &n);
    x.result = n;
  });
  DEFINE_CALL(vector_ceiling_count, {
    int32 n;
    V(0).Ceiling(V(1), P(0), &n);
    x.result = n;
  });
  DEFINE_SCALAR_CALL(vector_floor_vec, V(0).ApplyFloor(V(1)));
  DEFINE_CALL(matrix_ensure_nonzero, cu::EnsureNonzero(CM(1), P(0), &CM(0)));
  DEFINE_CALL(vector_ensure_nonzero, cu::EnsureNonzero(CV(1), P(0), &CV(0)));
  DEFINE_CALL(matrix_pow, CM(0).Pow(CM(1), P(0)));
  DEFINE_CALL(vector_pow, COPY_TO_OUTPUT.ApplyPow(P(0)));
  DEFINE_CALL(matrix_pow_abs, CM(0).PowAbs(CM(1), P(0), P(1)));
  DEFINE_CALL(vector_pow_abs, COPY_TO_OUTPUT.ApplyPowAbs(P(0), P(1)));
  DEFINE_CALL(matrix_exp_limited, CM(0).ExpLimited(CM(1), P(0), P(1)));
  DEFINE_CALL(matrix_exp_special, CM(0).ExpSpecial(CM(1)));
  DEFINE_CALL(vector_fabs, COPY_TO_OUTPUT.ApplyAbs());
  DEFINE_CALL(matrix_exp, CM(0).Exp(CM(1)));
  DEFINE_CALL(vector_exp, COPY_TO_OUTPUT.ApplyExp());
  DEFINE_CALL(matrix_log, CM(0).Log(CM(1)));
  DEFINE_CALL(vector_log, V(0).ApplyLogAndCopy(V(1)));
  DEFINE_CALL(matrix_tanh, CM(0).Tanh(CM(1)));
  DEFINE_CALL(vector_tanh, V(0).Tanh(V(1)));

  // <kmat/broadcast.h>.
  DEFINE_CALL(matrix_add_vec_to_rows, CM(0).AddVecToRows(P(0), CV(1), P(1)));
  DEFINE_CALL(matrix_add_vec_to_cols, CM(0).AddVecToCols(P(0), CV(1), P(1)));
  DEFINE_CALL(matrix_mul_cols_vec, CM(0).MulColsVec(CV(1)));
  DEFINE_CALL(matrix_mul_rows_vec, CM(0).MulRowsVec(CV(1)));
  DEFINE_CALL(matrix_div_rows_vec, CM(0).DivRowsVec(CV(1)));
  DEFINE_CALL(matrix_mul_rows_group_mat, CM(0).MulRowsGroupMat(CM(1)));
  DEFINE_CALL(matrix_add_diag_vec_mat, CM(0).AddDiagVecMat(P(0), CV(1), CM(2), T(1), P(2)));
  DEFINE_CALL(matrix_add_mat_diag_vec, CM(0).AddMatDiagVec(P(0), CM(1), T(1), CV(2), P(2)));
  DEFINE_CALL(matrix_add_vec_vec, CM(0).AddVecVec(P(0), CV(1), CV(2)));
  DEFINE_CALL(matrix_add_outer_product_plus_minus,
              AddOuterProductPlusMinus(P(0), V(2), V(3), &M(0), &M(1)));

  // <kmat/reduce.h>.
  DEFINE_SCALAR_CALL(matrix_sum, CM(0).Sum());
  DEFINE_SCALAR_CALL(vector_sum, CV(0).Sum());
  DEFINE_SCALAR_CALL(matrix_max, CM(0).Max());
  DEFINE_SCALAR_CALL(vector_max, CV(0).Max());
  DEFINE_SCALAR_CALL(matrix_min, CM(0).Min());
  DEFINE_SCALAR_CALL(vector_min, CV(0).Min());
  DEFINE_SCALAR_CALL(matrix_largest_abs_elem, M(0).LargestAbsElem());
  DEFINE_SCALAR_CALL(vector_sum_log, V(0).SumLog());
  DEFINE_SCALAR_CALL(matrix_log_sum_exp, M(0).LogSumExp());
  DEFINE_SCALAR_CALL(vector_log_sum_exp, V(0).LogSumExp());
  DEFINE_SCALAR_CALL(matrix_trace, CM(0).Trace(P(0)));
  DEFINE_SCALAR_CALL(matrix_frobenius_norm, CM(0).FrobeniusNorm());
  DEFINE_SCALAR_CALL(vector_norm, V(0).Norm(P(0)));
  DEFINE_SCALAR_CALL(vector_max_index, V(0).Max(&x.position));
  DEFINE_SCALAR_CALL(vector_min_index, V(0).Min(&x.position));
  DEFINE_SCALAR_CALL(vector_vec_vec, VecVec(CV(0), CV(1)));
  DEFINE_SCALAR_CALL(vector_vec_mat_vec, VecMatVec(V(0), M(1), V(2)));
  DEFINE_SCALAR_CALL(matrix_trace_mat_mat, TraceMatMat(CM(0), CM(1), T(0)));
  DEFINE_CALL(vector_add_row_sum_mat, CV(0).AddRowSumMat(P(0), CM(1), P(1)));
  DEFINE_CALL(vector_add_col_sum_mat, CV(0).AddColSumMat(P(0), CM(1), P(1)));
  DEFINE_CALL(vector_add_mat_vec, CV(0).AddMatVec(P(0), CM(1), T(1), CV(2), P(2)));
  DEFINE_CALL(vector_add_diag_mat2, CV(0).AddDiagMat2(P(0), CM(1), T(1), P(2)));
  DEFINE_CALL(vector_add_diag_mat_mat, CV(0).AddDiagMatMat(P(0), CM(1), T(1), CM(2), T(2), P(3)));
  DEFINE_CALL(matrix_find_row_max_id, CM(0).FindRowMaxId(&INDEXES(1)));

  // <kmat/nnet.h>.
  DEFINE_CALL(matrix_sigmoid, CM(0).Sigmoid(CM(1)));
  DEFINE_CALL(vector_sigmoid, V(0).Sigmoid(V(1)));
  DEFINE_CALL(matrix_soft_hinge, CM(0).SoftHinge(CM(1)));
  DEFINE_CALL(matrix_diff_sigmoid, CM(0).DiffSigmoid(CM(1), CM(2)));
  DEFINE_CALL(matrix_diff_tanh, CM(0).DiffTanh(CM(1), CM(2)));
  DEFINE_CALL(matrix_parametric_relu, CM(0).ParametricRelu(CM(1), CV(2), CV(3)));
  DEFINE_CALL(matrix_diff_parametric_relu, CM(0).DiffParametricRelu(CM(1), CM(2), CV(3), CV(4)));
  DEFINE_CALL(matrix_regularize_l1, cu::RegularizeL1(&CM(0), &CM(1), P(0), P(1)));
  DEFINE_CALL(matrix_softmax, {
    M(0).CopyFromMat(M(1));
    x.result = M(0).ApplySoftMax();
  });
  DEFINE_SCALAR_CALL(vector_softmax, COPY_TO_OUTPUT.ApplySoftMax());
  DEFINE_SCALAR_CALL(vector_log_softmax, COPY_TO_OUTPUT.ApplyLogSoftMax());
  DEFINE_CALL(matrix_softmax_per_row, CM(0).SoftMaxPerRow(CM(1)));
  DEFINE_CALL(matrix_log_softmax_per_row, CM(0).LogSoftMaxPerRow(CM(1)));
  DEFINE_CALL(matrix_diff_softmax_per_row, CM(0).DiffSoftmaxPerRow(CM(1), CM(2)));
  DEFINE_CALL(matrix_diff_log_softmax_per_row, CM(0).DiffLogSoftmaxPerRow(CM(1), CM(2)));
  DEFINE_CALL(matrix_normalize_per_row, cu::NormalizePerRow(CM(1), P(0), P(1), &CM(0)));
  DEFINE_CALL(matrix_diff_normalize_per_row,
              cu::DiffNormalizePerRow(CM(1), CM(2), P(0), P(1), &CM(0)));
  DEFINE_CALL(matrix_group_pnorm, CM(0).GroupPnorm(CM(1), P(1)));
  DEFINE_CALL(matrix_group_max, CM(0).GroupMax(CM(1)));
  DEFINE_CALL(matrix_group_pnorm_deriv, M(0).GroupPnormDeriv(M(1), M(2), P(1)));
  DEFINE_CALL(matrix_diff_group_pnorm, CM(0).DiffGroupPnorm(CM(1), CM(2), CM(3), P(1)));
  DEFINE_CALL(matrix_group_max_deriv, CM(0).GroupMaxDeriv(CM(1), CM(2)));

  // <kmat/gather.h>.
  DEFINE_CALL(matrix_copy_rows, CM(0).CopyRows(CM(1), INDEXES(2)));
  DEFINE_CALL(matrix_add_rows, CM(0).AddRows(P(1), CM(1), INDEXES(2)));
  DEFINE_CALL(matrix_mul_rows, CM(0).MulRows(CM(1), INDEXES(2)));
  DEFINE_CALL(matrix_copy_to_rows, CM(1).CopyToRows(x.GetRowPointers(0, 2)));
  DEFINE_CALL(matrix_add_to_rows, CM(1).AddToRows(P(1), INDEXES(2), &CM(0)));
  DEFINE_CALL(matrix_copy_cols, CM(0).CopyCols(CM(1), INDEXES(2)));
  DEFINE_CALL(matrix_add_cols, CM(0).AddCols(CM(1), INDEXES(2)));
  DEFINE_CALL(matrix_splice, cu::Splice(CM(1), INDEXES(2), &CM(0)));
  DEFINE_CALL(matrix_copy_range_from_mat_clamped, {
    const int32 rows = CM(0).NumRows(), cut = P(1) * rows;
    CM(0).CopyRangeFromMatClamped(CM(1), P(0), P(0) + rows, cut, rows - cut);
  });
  DEFINE_CALL(matrix_sum_column_ranges, CM(0).SumColumnRanges(CM(1), PAIRS(2)));
  DEFINE_CALL(matrix_add_row_ranges, CM(0).AddRowRanges(CM(1), PAIRS(2)));
  DEFINE_CALL(matrix_add_mat_blocks, REQUIRE(!P(1) || P(2)); CM(0).AddMatBlocks(P(0), CM(1), T(1)));
  DEFINE_CALL(matrix_add_elements, CM(0).AddElements(P(0), x.labels));
  DEFINE_CALL(matrix_add_elements_at, CM(0).AddElements(P(0), PAIRS(1), V(2).Data()));
  DEFINE_CALL(matrix_add_to_elements, CM(0).AddToElements(P(0), INDEXES(1)));
  DEFINE_CALL(matrix_lookup, CM(0).Lookup(PAIRS(1), V(2).Data()));
  DEFINE_CALL(vector_copy_elements, CV(0).CopyElements(CM(1), T(0), INDEXES(2)));
  DEFINE_CALL(matrix_diff_xent, CM(0).DiffXent(INDEXES(1), &x.at[2].own_vector));
  DEFINE_CALL(
      matrix_comp_objf_and_deriv,
      x.GetOwnedMatrix(0).CompObjfAndDeriv(x.labels, x.GetOwnedMatrix(1), x.totals, x.totals + 1));

  // tests/peers/rows.c.
  DEFINE_CALL(matrix_add_mat_mat, CM(0).AddMatMat(P(0), CM(1), T(1), CM(2), T(2), P(3)));
  DEFINE_CALL(matrix_add_mat_mat_batched, {
    std::vector<CuSubMatrix<Real> *> list{&CM(0)};
    AddMatMatBatched<Real>(P(0), list, {&CM(1)}, T(1), {&CM(2)}, T(2), P(3));
  });
  DEFINE_CALL(matrix_sym_add_mat2, CM(0).SymAddMat2(P(0), CM(1), T(1), P(2)));
  DEFINE_CALL(matrix_add_mat_mat_mat,
              M(0).AddMatMatMat(P(0), M(1), T(1), M(2), T(2), M(3), T(1), P(3)));
  DEFINE_SCALAR_CALL(matrix_trace_mat_mat_mat, TraceMatMatMat(M(0), T(0), M(1), T(1), M(2), T(2)));
  DEFINE_SCALAR_CALL(matrix_trace_mat_mat_mat_mat,
                     TraceMatMatMatMat(M(0), T(0), M(1), T(1), M(2), T(2), M(3), T(3)));
  DEFINE_CALL(matrix_compute_lstm_nonlinearity, cu::ComputeLstmNonlinearity(CM(1), CM(2), &CM(0)));
  DEFINE_CALL(matrix_backprop_lstm_nonlinearity,
              cu::BackpropLstmNonlinearity(CM(1), CM(2), CM(3), *x.at[4].wide, CV(5), P(1), &CM(0),
                                           &CM(6), x.at[7].wide.get(), x.at[8].wide.get(), &CM(9)));
  return table;
}

// Those, and the ones that draw random numbers.
template <typename Real>
Calls<Real> MakeAllCalls() {
  static kaldi::CuRand<Real> random;
  Calls<Real> table = MakeDeterministicCalls<Real>();
  DEFINE_CALL(matrix_set_randn, random.RandGaussian(&CM(0)));
  DEFINE_CALL(vector_set_randn, random.RandGaussian(&CV(0)));
  DEFINE_CALL(matrix_set_rand_uniform, random.RandUniform(&CM(0)));
  DEFINE_CALL(vector_set_rand_uniform, random.RandUniform(&CV(0)));
  DEFINE_CALL(matrix_add_gauss_noise, random.AddGaussNoise(&x.GetOwnedMatrix(0), P(0)));
  DEFINE_CALL(matrix_binarize_probs,
              random.BinarizeProbs(x.GetOwnedMatrix(1), &x.GetOwnedMatrix(0)));
  DEFINE_SCALAR_CALL(vector_rand_categorical, V(0).RandCategorical());
  return table;
}

#undef CM
#undef CV
#undef M
#undef V
#undef INDEXES
#undef PAIRS
#undef P
#undef T

#endif
