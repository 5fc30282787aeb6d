#include "matrix/ops/map/map.h"

#include <complex.h>
#include <string.h>

#include "base/half.h"
#include "matrix/core/allocation.h"
#include "matrix/core/operation.h"
#include "matrix/ops/map/complex.h"
#include "matrix/ops/map/mirror.h"
#include "matrix/ops/map/validation.h"

KM_INLINE KmDivisor make_extent(int64_t size) {
  return size ? km_make_divisor(size) : (KmDivisor){0};
}

KM_INLINE void init_source(KmMapSource *s, const KmMapInput *in, const KmDense *dst) {
  const KmDense *x = in->view;
  s->data = x->data;
  s->stride = x->stride;
  s->access = in->access;
  s->dtype = x->dtype;
  switch (in->access) {
    case KM_DIRECT: break;
    case KM_TRANSPOSED:
      /* A contiguous row or column has the same layout as its transpose. */
      if (x->rows == 1 || (x->cols == 1 && x->stride == 1)) {
        s->access = KM_DIRECT;
        s->stride = dst->cols;
      }
      break;
    case KM_PER_COL:
      s->access = KM_DIRECT;
      s->stride = 0;
      break;
    case KM_PER_ROW: s->stride = 1; break;
    case KM_GROUPED: s->cols = make_extent(dst->cols / x->cols); break;
    default:
      s->index = in->index ? in->index->data : nullptr;
      s->shift = in->shift;
      s->rows = make_extent(x->rows);
      s->cols = make_extent(x->cols);
  }
}

static KmOperand get_input_operand(const KmMapArgs *args, const KmMapInput *in, int i) {
  const bool is_written = i == 1 && km_map_traits[args->op].is_pair;
  return (KmOperand){i < args->input_count ? in[i].view : nullptr,
                     is_written ? KM_UPDATES : KM_READS};
}

static KmOperand get_output_operand(const KmMapArgs *args, const KmDense *dst,
                                    const KmMapInput *in) {
  bool is_read = args->is_complex && (args->q != 0 || args->q_imag != 0);
  for (int i = 0; i < args->input_count; i++) is_read |= in[i].view->data == dst->data;
  return (KmOperand){dst, is_read ? KM_UPDATES : KM_WRITES_ALL};
}

KM_INLINE void init_map_args(KmMapArgs *args, KmMapOp op, const KmDense *dst, int input_count,
                             bool is_direct, bool is_packed) {
  args->op = op;
  args->dtype = dst->dtype;
  args->input_count = input_count;
  args->is_direct = is_direct;
  args->rows = is_packed ? 1 : dst->rows;
  args->cols = is_packed ? dst->rows * dst->cols : dst->cols;
  args->dst = dst->data;
  args->stride = dst->stride;
}

/* The operands are validated and dst is not empty. */
KM_INLINE KmStatus submit_map(KmMapOp op, const KmDense *dst, const KmMapInput *in, bool is_complex,
                              KmC128 p, KmC128 q) {
  KmMapArgs args;
  const int input_count = in ? km_map_traits[op].input_count : 0;
  args.is_complex = is_complex;
  args.p = creal(p);
  args.q = creal(q);
  if (is_complex) {
    args.p_imag = cimag(p);
    args.q_imag = cimag(q);
  }
  bool is_direct = true, is_packed = dst->stride == dst->cols;
  for (int i = 0; i < input_count; i++) {
    KmMapSource *s = &args.in[i];
    init_source(s, &in[i], dst);
    is_direct &= s->access == KM_DIRECT && s->dtype == dst->dtype;
    is_packed &= s->access == KM_DIRECT && s->stride == dst->cols;
  }
  init_map_args(&args, op, dst, input_count, is_direct, is_packed);
  return KM_SUBMIT(map, km_get_device_id(dst), &args, get_output_operand(&args, dst, in),
                   get_input_operand(&args, in, 0), get_input_operand(&args, in, 1),
                   get_input_operand(&args, in, 2), get_input_operand(&args, in, 3),
                   {args.input_count ? in->index : nullptr, KM_READS});
}

/* The kernels cannot read the transpose of dst, and complex ones cannot convert the precision. */
KM_INLINE bool needs_copy(const KmDense *dst, const KmMapInput *in, bool is_complex) {
  const KmDtype dtype = in->view->dtype;
  if (in->access == KM_TRANSPOSED && in->view->data == dst->data) return true;
  return is_complex && dtype != dst->dtype &&
         (km_get_compute_dtype(dtype) != km_get_compute_dtype(dst->dtype) ||
          km_is_storage_only(dtype));
}

/* Repeats km_submit_map_with_copies with a temporary copy in place of input i. */
[[gnu::noinline]] static KmStatus submit_with_input_copy(KmMapOp op, const KmDense *dst,
                                                         const KmMapInput *in, int i,
                                                         bool is_complex, KmC128 p, KmC128 q) {
  const KmDense *x = in[i].view;
  const KmDtype dtype =
      km_is_complex(x->dtype) ? km_get_complex_dtype(dst->dtype) : km_get_compute_dtype(dst->dtype);
  KmDense copy;
  KM_TRY(km_allocate_dense(&copy, x->rows, x->cols, dtype, km_get_device_id(x)));
  KmMapInput inputs[KM_MAX_MAP_INPUTS];
  memcpy(inputs, in, km_map_traits[op].input_count * sizeof *in);
  inputs[i].view = &copy;
  KmStatus status = km_copy_dense(&copy, x, KM_NO_TRANS);
  if (status == KM_OK) status = km_submit_map_with_copies(op, dst, inputs, is_complex, p, q);
  km_free_dense(&copy);
  return status;
}

KmStatus km_submit_map_with_copies(KmMapOp op, const KmDense *dst, const KmMapInput *in,
                                   bool is_complex, KmC128 p, KmC128 q) {
  for (int i = 0; in && i < km_map_traits[op].input_count; i++) {
    if (needs_copy(dst, &in[i], is_complex))
      return submit_with_input_copy(op, dst, in, i, is_complex, p, q);
  }
  return submit_map(op, dst, in, is_complex, p, q);
}

/* Indexes are copied as the bits of floats. */
static KmStatus copy_indexes(const KmDense *dst, KmMapInput x) {
  KM_TRY(km_check_index_operand(dst));
  KM_TRY(km_check_index_operand(x.view));
  km_invalidate_index_bounds(dst);
  const KmDense src = km_reinterpret_as(*x.view, KM_F32);
  x.view = &src;
  return km_run_map(KM_MAP_copy, KM_REF(km_reinterpret_as(*dst, KM_F32)), &x, 0, 0);
}

/* km_run_map where dst does not have a compute dtype. */
[[gnu::noinline]] static KmStatus dispatch_by_dtype(KmMapOp op, const KmDense *dst,
                                                    const KmMapInput *in, double p, double q) {
  if (km_is_complex(dst->dtype) && km_has_complex_form(op, dst, in)) {
    return km_run_complex_form(op, dst, in, p, q);
  }
  if (op == KM_MAP_copy && dst->dtype == KM_I32) return copy_indexes(dst, *in);
  const KmDtypeMask dtypes = km_map_traits[op].is_pair ? KM_COMPUTE_DTYPES : KM_REAL_DTYPES;
  KM_TRY(check_operands(op, dst, in, (MapRules){dtypes, KM_REAL_DTYPES, .copies_inputs = true}));
  /* These scalars are element values. Rounding them to f32 first would round twice. */
  if (op == KM_MAP_set || op == KM_MAP_replace) {
    p = km_round_to_half(p, dst->dtype);
    q = km_round_to_half(q, dst->dtype);
  }
  return km_is_empty(dst) ? km_accept_empty(dst)
                          : km_submit_map_with_copies(op, dst, in, false, p, q);
}

KmStatus km_check_real_map(KmMapOp op, const KmDense *dst, const KmMapInput *in) {
  return check_operands(op, dst, in, (MapRules){KM_REAL_DTYPES, KM_REAL_DTYPES});
}

[[gnu::noinline]] static KmStatus run_general_map(KmMapOp op, const KmDense *dst,
                                                  const KmMapInput *in, double p, double q) {
  if (__builtin_expect(!km_dtype_is_in(dst->dtype, KM_COMPUTE_DTYPES), 0)) {
    return dispatch_by_dtype(op, dst, in, p, q);
  }
  KM_TRY(check_operands(op, dst, in, (MapRules){KM_COMPUTE_DTYPES, KM_REAL_DTYPES}));
  return km_is_empty(dst) ? km_accept_empty(dst) : submit_map(op, dst, in, false, p, q);
}

/* For a non-empty operand with a compute dtype. */
KM_INLINE uintptr_t get_end_address(const KmDense *d) {
  static_assert(KM_F32 == 0 && KM_F64 == 1, "the dtype is the logarithm of the size in floats");
  return (uintptr_t)d->data +
         (((uint64_t)(d->rows - 1) * d->stride + d->cols) * sizeof(float) << d->dtype);
}

/* Whether an input that is direct or a broadcast vector is certainly valid, and has the dtype of
 * dst. `dst_end` is the address after dst's last element. */
KM_INLINE bool is_simple_input(const KmDense *dst, uintptr_t dst_end, const KmMapInput *in) {
  const KmDense *x = in->view;
  if (x->memory.role > KM_VIEW || !x->data || x->dtype != dst->dtype ||
      km_get_device_id(x) != km_get_device_id(dst) || km_memory_is_stale(x->memory)) {
    return false;
  }
  if (in->access == KM_DIRECT) {
    if (x->rows != dst->rows || x->cols != dst->cols) return false;
    if (x->data == dst->data) return x->stride == dst->stride;
  } else if (x->rows != 1 || x->cols != (in->access == KM_PER_COL ? dst->cols : dst->rows)) {
    return false;
  }
  return (uintptr_t)x->data >= dst_end || get_end_address(x) <= (uintptr_t)dst->data;
}

/* Most small calls have only simple inputs, whose checks need no loop and no error messages. */
KM_INLINE KmStatus run_map_with_count(KmMapOp op, const KmDense *dst, const KmMapInput *in,
                                      double p, double q, int input_count) {
#pragma GCC unroll 4
  for (int i = 1; i < input_count; i++) {
    if ((unsigned)in[i].access > KM_PER_ROW) return run_general_map(op, dst, in, p, q);
  }
  if (dst->memory.role > KM_VIEW || !dst->data || dst->rows <= 0 || dst->cols <= 0 ||
      !km_dtype_is_in(dst->dtype, KM_COMPUTE_DTYPES) || km_memory_is_stale(dst->memory) ||
      km_has_operation_observer()) {
    return run_general_map(op, dst, in, p, q);
  }
  const uintptr_t dst_end = get_end_address(dst);
  KmMapArgs args;
  bool is_direct = true, is_packed = dst->stride == dst->cols;
#pragma GCC unroll 4
  for (int i = 0; i < input_count; i++) {
    const KmDense *x = in[i].view;
    const KmAccess access = in[i].access;
    if ((x != dst || access != KM_DIRECT) && !is_simple_input(dst, dst_end, &in[i]))
      return run_general_map(op, dst, in, p, q);
    KmMapSource *s = &args.in[i];
    s->data = x->data;
    s->dtype = x->dtype;
    s->access = KM_DIRECT;
    s->stride = x->stride;
    if (access != KM_DIRECT) {
      s->access = access == KM_PER_ROW ? KM_PER_ROW : KM_DIRECT;
      s->stride = access == KM_PER_ROW;
      is_direct &= access != KM_PER_ROW;
      is_packed = false;
    }
    is_packed &= x->stride == dst->cols;
  }
  init_map_args(&args, op, dst, input_count, is_direct, is_packed);
  args.is_complex = false;
  args.p = p;
  args.q = q;
  return km_get_backend(km_get_device_id(dst))->map(&args, km_get_device_id(dst));
}

#define DEFINE_RUN_MAP(count)                                                                   \
  [[gnu::noinline]] static KmStatus run_map_##count(KmMapOp op, const KmDense *dst,             \
                                                    const KmMapInput *in, double p, double q) { \
    return run_map_with_count(op, dst, in, p, q, count);                                        \
  }
/* clang-format off */
DEFINE_RUN_MAP(0)
DEFINE_RUN_MAP(1)
DEFINE_RUN_MAP(2)
DEFINE_RUN_MAP(3)
DEFINE_RUN_MAP(4)
/* clang-format on */

KmStatus km_run_map(KmMapOp op, const KmDense *dst, const KmMapInput *in, double p, double q) {
  static typeof(km_run_map) *const by_input_count[KM_MAX_MAP_INPUTS + 1] = {
      run_map_0, run_map_1, run_map_2, run_map_3, run_map_4};
  if (in && (unsigned)in->access > KM_PER_ROW) return run_general_map(op, dst, in, p, q);
  return by_input_count[in ? km_map_traits[op].input_count : 0](op, dst, in, p, q);
}

/* Whether x is the transpose of dst, and the mirror operation accepts its dtype. */
static bool can_mirror(const KmDense *dst, KmMapInput x) {
  return x.access == KM_TRANSPOSED && dst->rows == dst->cols && km_views_alias(dst, x.view) &&
         km_dtype_is_in(dst->dtype, KM_ACCEPTED_DTYPES(mirror));
}

KmStatus km_copy_dense(const KmDense *dst, const KmDense *src, KmTrans trans) {
  if (trans == KM_CONJ_TRANS && km_is_complex(src->dtype)) {
    return km_run_complex_axpby(dst, 1, src, trans, 0);
  }
  const KmMapInput x = {src, km_get_trans_access(km_get_real_trans(trans)), .converts = true};
  if (!can_mirror(dst, x)) return km_run_map(KM_MAP_copy, dst, &x, 0, 0);
  KM_TRY(km_check_real_operand(src));
  return km_run_mirror(dst, KM_MIRROR_SWAP, 0);
}

KmStatus km_add_transposed(const KmDense *dst, double alpha, const KmMapInput in[2]) {
  if (!can_mirror(dst, in[0])) return km_run_map(KM_MAP_axpby, dst, in, alpha, 1);
  KM_TRY(km_check_real_operand(in[0].view));
  return km_run_mirror(dst, KM_MIRROR_ADD, alpha);
}
