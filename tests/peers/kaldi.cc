/* Runs Kaldi's call for a row on kmat's operands. */
#include "tests/peers/kaldi.h"

#include "bin/peers/kaldi/calls.h"

template <typename Element>
static std::unique_ptr<kaldi::CuSubMatrix<Element>> make_view(const KmMatrix *m) {
  return std::make_unique<kaldi::CuSubMatrix<Element>>(static_cast<Element *>(m->data), m->rows,
                                                       m->cols, m->stride);
}

template <typename Real>
static std::unique_ptr<kaldi::CuSubVector<Real>> make_view(const KmVector *v) {
  return std::make_unique<kaldi::CuSubVector<Real>>(static_cast<Real *>(v->data), v->dim);
}

template <typename Real>
static void wrap_operand(Kind kind, void *kmat_operand,
                         typename Operands<Real>::Operand *kaldi_operand) {
  if (kind == KIND_ARRAY) {
    const auto *array = static_cast<KmArray *>(kmat_operand);
    const auto *data = static_cast<int32 *>(array->data);
    kaldi_operand->SetIndexes({data, data + array->dim});
  } else if (kind == KIND_VECTOR) {
    kaldi_operand->vector = make_view<Real>(static_cast<KmVector *>(kmat_operand));
  } else {
    kaldi_operand->matrix = make_view<Real>(static_cast<KmMatrix *>(kmat_operand));
    kaldi_operand->wide = make_view<double>(static_cast<KmMatrix *>(kmat_operand));
  }
}

/* Copies the results that Kaldi stored in memory that it allocated. */
template <typename Real>
static void copy_results(const Operand &operand,
                         const typename Operands<Real>::Operand &kaldi_operand,
                         void *kmat_operand) {
  if (kaldi_operand.own_matrix.NumRows() > 0)
    kaldi_operand.matrix->CopyFromMat(kaldi_operand.own_matrix);
  if (!operand.resized) return;
  if (operand.kind == KIND_ARRAY) {
    km_array_assign_values(static_cast<KmArray *>(kmat_operand), kaldi_operand.indexes.Data(),
                           kaldi_operand.indexes.Dim());
  } else {
    km_vector_resize(static_cast<KmVector *>(kmat_operand), kaldi_operand.own_vector.Dim(),
                     KM_UNDEFINED);
    make_view<Real>(static_cast<KmVector *>(kmat_operand))->CopyFromVec(kaldi_operand.own_vector);
  }
}

template <typename Real>
static double run_call(const char *name, const Plan &plan, Call *call) {
  static const Calls<Real> calls = MakeDeterministicCalls<Real>();
  Operands<Real> x;
  std::copy_n(call->setting.p, MAX_SCALARS, x.scalars.begin());
  for (int i = 0; i < plan.count; i++)
    wrap_operand<Real>(plan.operand[i].kind, call->operand[i], &x.at[i]);
  for (const KmElement *e = call->labels; e < call->labels + plan.labels; e++) {
    x.labels.push_back({e->row, e->col, static_cast<Real>(e->weight)});
  }
  x.position = static_cast<int32>(call->position);
  std::copy_n(call->totals, 2, x.totals);
  calls.at(name)(x);
  for (int i = 0; i < plan.count; i++)
    copy_results<Real>(plan.operand[i], x.at[i], call->operand[i]);
  call->position = x.position;
  std::copy_n(x.totals, 2, call->totals);
  return x.result;
}

bool has_kaldi_call(const char *name) { return MakeDeterministicCalls<float>().count(name) > 0; }

double run_kaldi_call(const Operation *operation, KmDtype dtype, Call *call) {
  const Plan plan = make_call_plan(operation, call->size, call->setting);
  return (dtype == KM_F64 ? run_call<double> : run_call<float>)(operation->name, plan, call);
}
