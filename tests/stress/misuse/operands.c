/* Sample operands. Square ones are positive definite, and integers are valid indexes. */
#include <stdlib.h>

#include "base/half.h"
#include "matrix/core/block.h"
#include "tests/stress/misuse/arguments.h"

static bool is_complex(KmDtype dtype) { return dtype == KM_C64 || dtype == KM_C128; }

static void store_element(void *data, KmDtype dtype, int64_t i, double value) {
  if (is_complex(dtype)) i *= 2;
  if (dtype == KM_F32 || dtype == KM_C64) ((float *)data)[i] = (float)value;
  if (dtype == KM_F64 || dtype == KM_C128) ((double *)data)[i] = value;
  if (dtype == KM_F16) ((uint16_t *)data)[i] = km_encode_f16((float)value);
  if (dtype == KM_BF16) ((uint16_t *)data)[i] = km_encode_bf16((float)value);
  if (dtype == KM_I32) ((int32_t *)data)[i] = (int32_t)value;
  if (dtype == KM_I64) ((int64_t *)data)[i] = (int64_t)value;
}

/* Of a complex number, the real part. */
static double load_element(const void *data, KmDtype dtype, int64_t i) {
  if (is_complex(dtype)) i *= 2;
  if (dtype == KM_I32) return ((const int32_t *)data)[i];
  if (dtype == KM_I64) return (double)((const int64_t *)data)[i];
  if (dtype == KM_F32 || dtype == KM_C64) return ((const float *)data)[i];
  if (dtype == KM_F16 || dtype == KM_BF16)
    return km_decode_half(((const uint16_t *)data)[i], dtype);
  if (dtype != KM_F64 && dtype != KM_C128)
    ck_abort_msg("no case for dtype %s", km_dtype_name(dtype));
  return ((const double *)data)[i];
}

static KmDtype get_sample_dtype(const Parameter *p, Perturbation perturbation) {
  const bool is_64_bit = perturbation.is_64_bit != (strchr(p->value, 'd') != nullptr);
  if (p->kind == ARRAY) return is_64_bit ? KM_I64 : KM_I32;
  if (perturbation.complex != (strchr(p->value, 'c') != nullptr))
    return is_64_bit ? KM_C128 : KM_C64;
  if (p->kind <= VECTOR && perturbation.half_dtype) return perturbation.half_dtype;
  if (is_64_bit) return KM_F64;
  return strchr(p->value, 'h') ? KM_F16 : KM_F32;
}

static Object make_dense(const Parameter *p, int number, Perturbation perturbation) {
  const KmDtype dtype = get_sample_dtype(p, perturbation);
  const bool flat = p->kind == VECTOR || p->kind == ARRAY;
  char *end;
  int64_t rows = strtol(p->value, &end, 10);
  if (end == p->value) rows = SAMPLE_DIMENSION;
  int64_t cols = *end == 'x' ? strtol(end + 1, nullptr, 10) : rows;
  rows = perturbation.no_rows ? 0 : rows + perturbation.extra_rows;
  cols = perturbation.no_cols ? 0 : cols + perturbation.extra_cols;
  if (flat) rows = 1;
  if (p->kind == SYMMETRIC || p->kind == TRIANGULAR) rows = cols;
  double values[2 * MAX_VALUES] = {0};
  for (int64_t i = 0; i < rows * cols; i++) {
    const int64_t r = i / cols, c = i % cols;
    store_element(values, dtype, i,
                  p->kind == ARRAY
                      ? (double)((i + 1) % SAMPLE_DIMENSION)
                      : (r == c) * (3.0 + r) + (16.0 + number) / (32 << labs(r - c) % 4));
  }
  if (perturbation.last != 0 && p->kind != COMPRESSED)
    store_element(values, dtype, rows * cols - 1, p->kind == ARRAY ? INT32_MAX : perturbation.last);
  Object result = {0}, from = {0};
  if (flat) result.vector.dtype = dtype;
  if (!flat) result.matrix.dtype = dtype;
  if (p->kind == ARRAY) {
    from.array = (KmArray){values, cols, dtype, {.role = KM_VIEW}};
    ck_ok(p->is_cu ? km_cu_array_assign_from_host(as_argument(&result), as_argument(&from))
                   : km_array_assign(as_argument(&result), as_argument(&from)));
  } else if (flat) {
    from.vector = km_vector_wrap(values, dtype, cols);
    ck_ok(p->is_cu ? km_cu_vector_assign_from_host(as_argument(&result), as_argument(&from))
                   : km_vector_assign(as_argument(&result), as_argument(&from)));
  } else {
    from.matrix = km_matrix_wrap(values, dtype, rows, cols, cols);
    ck_ok(p->is_cu
              ? km_cu_matrix_assign_from_host(as_argument(&result), as_argument(&from), KM_NO_TRANS)
              : km_matrix_assign(as_argument(&result), as_argument(&from), KM_NO_TRANS));
  }
  return result;
}

static void convert_operand(const Parameter *p, Object *result, Object *dense) {
  if (p->kind == COMPRESSED) {
    ck_ok(CALL_API(p->is_cu, compressed_copy_from_mat, as_argument(result), as_argument(dense),
                   KM_COMPRESS_TWO_BYTE));
  } else if (p->kind == SPARSE) {
    result->sparse.dtype = dense->matrix.dtype;
    ck_ok(CALL_API(p->is_cu, sparse_matrix_assign_mat, as_argument(result), as_argument(dense)));
  } else {
    /* The two packed types store the same thing. */
    result->packed.dtype = dense->matrix.dtype;
    ck_ok(CALL_API(p->is_cu, tp_matrix_resize, as_argument(result), dense->matrix.rows,
                   KM_UNDEFINED));
    ck_ok(CALL_API(p->is_cu, tp_matrix_copy_from_mat, as_argument(result), as_argument(dense),
                   KM_NO_TRANS));
  }
  CALL_API(p->is_cu, matrix_free, as_argument(dense));
}

void make_operand(Argument *a, int number, Perturbation perturbation) {
  if (perturbation.on_cpu) ck_ok(km_device_select("cpu"));
  Object dense = make_dense(a->p, number, perturbation);
  if (a->p->kind <= ARRAY) a->storage.object = dense;
  if (a->p->kind > ARRAY) convert_operand(a->p, &a->storage.object, &dense);
  if (perturbation.on_cpu) ck_ok(km_device_select(nullptr));
}

void free_operand(const Parameter *p, Object *object) {
  switch (p->kind) {
    case MATRIX: CALL_API(p->is_cu, matrix_free, as_argument(object)); break;
    case VECTOR: CALL_API(p->is_cu, vector_free, as_argument(object)); break;
    case ARRAY: CALL_API(p->is_cu, array_free, as_argument(object)); break;
    case SPARSE: CALL_API(p->is_cu, sparse_matrix_free, as_argument(object)); break;
    case COMPRESSED: CALL_API(p->is_cu, compressed_free, as_argument(object)); break;
    default: CALL_API(p->is_cu, sp_matrix_free, as_argument(object));
  }
}

/* The stored elements. */
static Object as_matrix(Argument *a) {
  Object *o = &a->storage.object, flat = *o;
  if (a->p->kind == MATRIX) return *o;
  if (a->p->kind == SPARSE)
    flat = CALL_VIEW_API(a->p->is_cu, vector, sparse_matrix_values, as_argument(o));
  if (a->p->kind == SYMMETRIC || a->p->kind == TRIANGULAR)
    flat = CALL_VIEW_API(a->p->is_cu, vector, sp_matrix_as_vector, as_argument(o));
  const KmVector v = flat.vector;
  return (Object){.matrix = {v.data, 1, v.dim, v.dim, v.dtype, v.memory}};
}

static void snapshot_elements(Argument *a, Object *m, Snapshot *snapshot) {
  const KmMatrix shape = m->matrix;
  ck_assert_int_le(snapshot->count + shape.rows * shape.cols, MAX_VALUES);
  double values[2 * MAX_VALUES] = {0};
  Object to = {
      .matrix = {values, shape.rows, shape.cols, shape.cols, shape.dtype, {.role = KM_VIEW}}};
  if (a->p->kind == ARRAY) {
    to.array = (KmArray){values, shape.cols, shape.dtype, {.role = KM_VIEW}};
    void *from = &a->storage;
    ck_ok(a->p->is_cu ? km_cu_array_copy_to_host(from, as_argument(&to))
                      : km_array_copy_from_array(as_argument(&to), from));
  } else {
    ck_ok(a->p->is_cu ? km_cu_matrix_copy_to_host(as_argument(m), as_argument(&to), KM_NO_TRANS)
                      : km_matrix_copy_from_mat(as_argument(&to), as_argument(m), KM_NO_TRANS));
  }
  for (int64_t i = 0; i < shape.rows * shape.cols; i++)
    snapshot->value[snapshot->count++] = load_element(values, shape.dtype, i);
}

static Object decode_operand(Argument *a) {
  const KmCompressedMatrix *c = &a->storage.object.compressed;
  Object decoded = {0};
  if (a->p->is_cu && c->memory.device_id == KM_HOST) ck_ok(km_device_select("cpu"));
  ck_ok(
      CALL_API(a->p->is_cu, matrix_resize, as_argument(&decoded), c->rows, c->cols, KM_UNDEFINED));
  ck_ok(CALL_API(a->p->is_cu, compressed_copy_to_mat, (const void *)c, as_argument(&decoded),
                 KM_NO_TRANS));
  if (a->p->is_cu && c->memory.device_id == KM_HOST) ck_ok(km_device_select(nullptr));
  return decoded;
}

void snapshot_operand(Argument *a, Snapshot *snapshot) {
  const Object *o = &a->storage.object;
  Object m = a->p->kind == COMPRESSED ? decode_operand(a) : as_matrix(a);
  snapshot->data = o->matrix.data;
  snapshot->dtype = m.matrix.dtype;
  snapshot->value[snapshot->count++] = a->p->kind == SPARSE ? o->sparse.rows : m.matrix.rows;
  snapshot->value[snapshot->count++] = a->p->kind == SPARSE ? o->sparse.cols : m.matrix.cols;
  if (m.matrix.rows > 0 && m.matrix.cols > 0) snapshot_elements(a, &m, snapshot);
  if (a->p->kind == COMPRESSED) CALL_API(a->p->is_cu, matrix_free, as_argument(&m));
}

static KmMemory *get_memory(Argument *a) {
  return a->p->kind == MATRIX ? &a->storage.object.matrix.memory : &a->storage.object.vector.memory;
}

void alias_arena(Argument *a, Argument *owner, int offset) {
  const KmVector *arena = &owner->arena.vector;
  const size_t own = km_dtype_size(as_matrix(a).matrix.dtype), host = km_dtype_size(arena->dtype);
  Object old = a->storage.object;
  free_operand(a->p, &old);
  a->storage.object.matrix.data = (char *)arena->data + offset * (own > host ? own : host);
  *get_memory(a) = arena->memory;
  get_memory(a)->role = KM_VIEW;
}

void move_to_arena(Argument *a) {
  const KmMatrix m = as_matrix(a).matrix;
  const bool is_cu = a->p->is_cu;
  Object from = {.vector = {m.data, m.rows * m.cols, m.dtype, m.memory}};
  if (a->p->kind == SPARSE) {
    a->arena = from;
    return;
  }
  a->arena.vector.dtype = m.dtype;
  if (a->p->kind == ARRAY) {
    ck_ok(CALL_API(is_cu, array_assign, as_argument(&a->arena), as_argument(&from)));
    ck_ok(CALL_API(is_cu, array_resize, as_argument(&a->arena), MAX_VALUES, KM_COPY_DATA));
  } else {
    ck_ok(CALL_API(is_cu, vector_assign, as_argument(&a->arena), as_argument(&from)));
    ck_ok(CALL_API(is_cu, vector_resize, as_argument(&a->arena), MAX_VALUES, KM_COPY_DATA));
  }
  alias_arena(a, a, 0);
}
