/* The map: dst(r, c) = formula(up to four inputs at (r, c), two scalars). An input's access mode
 * selects the element that is read for (r, c), so broadcasts, transposes and gathers are maps too.
 * Elements are converted to the compute dtype of dst on load, and to its dtype on store. */
#ifndef KM_MATRIX_CORE_MAP_H
#define KM_MATRIX_CORE_MAP_H

#include "base/divisor.h"
#include "matrix/core/complex.h"
#include "matrix/core/dense.h"
#include "matrix/core/map_list.h"

typedef enum KmAccess {
  KM_DIRECT = 0, /* x(r, c) */
  KM_PER_COL,    /* v[c]; backends receive KM_DIRECT with stride 0 */
  KM_PER_ROW,    /* v[r] */
  KM_GROUPED,    /* x(r, c / group_size) */
  /* The following modes are for the first input only. */
  KM_TRANSPOSED, /* x(c, r) */
  KM_ROW_INDEX,  /* x(index[r], c) */
  KM_COL_INDEX,  /* x(r, index[c]) */
  KM_SPLICED,    /* x(clamp(r + shift + index[c / cols]), c % cols); a null index counts as 0 */
  KM_TILED,      /* x(r % rows, c % cols) */
} KmAccess;

/* An input of a map, as a backend receives it. */
typedef struct KmMapSource {
  const void *data;
  int64_t stride;
  KmAccess access;
  KmDtype dtype;
  const int32_t *index;
  int64_t shift;
  /* The stored shape, if the access mode needs it. For KM_GROUPED, `cols` is the group size. */
  KmDivisor rows, cols;
} KmMapSource;

/* Returns the offset of the element that is read for (r, c), or -1 if its index is out of range. A
 * copy then writes 0. Other formulas, whose second input must be dst, leave dst(r, c) unchanged;
 * with KM_COL_INDEX, the only other formula allowed is the unscaled sum. */
KM_FORMULA int64_t km_get_source_offset(const KmMapSource *s, int64_t r, int64_t c) {
  switch (s->access) {
    case KM_PER_ROW: return r * s->stride;
    case KM_GROUPED: return r * s->stride + km_divide(c, s->cols).quotient;
    case KM_TRANSPOSED: return c * s->stride + r;
    case KM_ROW_INDEX: {
      const int64_t row = s->index[r];
      return (uint64_t)row < (uint64_t)s->rows.value ? row * s->stride + c : -1;
    }
    case KM_COL_INDEX: {
      const int64_t col = s->index[c];
      return (uint64_t)col < (uint64_t)s->cols.value ? r * s->stride + col : -1;
    }
    case KM_SPLICED: {
      const KmQuotient col = km_divide(c, s->cols);
      const int64_t row = r + s->shift + (s->index ? s->index[col.quotient] : 0);
      return km_clamp(row, 0, s->rows.value - 1) * s->stride + col.remainder;
    }
    case KM_TILED:
      return km_divide(r, s->rows).remainder * s->stride + km_divide(c, s->cols).remainder;
    default: return r * s->stride + c;
  }
}

/* The inputs that a formula accepts. This limits the number of kernels compiled for it. */
typedef enum KmAccessModes {
  KM_MODES_DIRECT,    /* KM_DIRECT and KM_PER_COL, with the dtype of dst */
  KM_MODES_BROADCAST, /* also KM_PER_ROW, KM_GROUPED and other dtypes */
  KM_MODES_ALL,
} KmAccessModes;

typedef enum KmMapOp {
#define X(name, ...) KM_MAP_##name,
  KM_MAPS(X) KM_PAIR_MAPS(X) KM_COMPLEX_ONLY_MAPS(X)
#undef X
} KmMapOp;

constexpr int KM_MAX_MAP_INPUTS = 4;

typedef struct KmMapTraits {
  uint8_t input_count, cost;
  KmComplexOp complex_form;
  bool is_pair;
} KmMapTraits;

[[gnu::visibility("hidden")]] extern const KmMapTraits km_map_traits[];

/* Whether `dtype` is a real type for which no kernels are compiled, so that stores convert. */
KM_INLINE bool km_is_storage_only(KmDtype dtype) {
  return km_dtype_is_in(dtype, KM_REAL_DTYPES & ~KM_COMPUTE_DTYPES);
}

/* A validated, non-empty map. If all operands are packed, it has been flattened to one row. */
typedef struct KmMapArgs {
  KmMapOp op;
  KmDtype dtype; /* of dst */
  int input_count;
  bool is_direct; /* every input is KM_DIRECT and has `dtype` */
  /* An operand is complex, so the formula's complex form runs. Every operand then has the same
   * compute dtype, and none has a storage-only dtype. */
  bool is_complex;
  int64_t rows, cols;
  void *dst;
  int64_t stride;
  double p, q;
  KmMapSource in[KM_MAX_MAP_INPUTS];
  double p_imag, q_imag; /* set only with is_complex */
} KmMapArgs;

/* The dtype whose kernels run a real map. A copy from f64 to a storage-only dtype runs in f64, so
 * that it rounds once. */
KM_INLINE KmDtype km_get_map_kernel_dtype(const KmMapArgs *args) {
  const bool copies_f64 =
      km_is_storage_only(args->dtype) && args->op == KM_MAP_copy && args->in[0].dtype == KM_F64;
  return copies_f64 ? KM_F64 : args->dtype;
}

/* An in-place update of the elements on the two sides of the diagonal. */
typedef enum KmMirror {
  KM_MIRROR_SWAP, /* m = m^T */
  KM_MIRROR_ADD,  /* m += alpha * m^T */
  KM_MIRROR_LOWER_TO_UPPER,
  KM_MIRROR_UPPER_TO_LOWER,
  KM_MIRROR_ZERO_UPPER, /* the only mode for which m need not be square */
} KmMirror;

typedef struct KmMirrorArgs {
  KmDense matrix;
  KmMirror mode;
  double alpha;
} KmMirrorArgs;

#define KM_MAP_OPERATIONS(X)                            \
  X(map, KmMapArgs, KM_REAL_DTYPES | KM_COMPLEX_DTYPES) \
  X(mirror, KmMirrorArgs, KM_COMPUTE_DTYPES)

#endif
