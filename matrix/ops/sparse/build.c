/* The functions that set a sparse matrix. A matrix is built on its target device if all its inputs
 * are there. Otherwise the inputs are staged in host memory, and the result is uploaded. */
#include "matrix/core/operation.h"
#include "matrix/ops/sparse/sparse.h"

/* These return KM_HOST for an input without elements. */
static int get_dense_device(const KmDense *d) {
  return km_is_empty(d) ? KM_HOST : km_get_device_id(d);
}
static int get_sparse_device(const KmSparse *s) { return s->count ? s->memory.device_id : KM_HOST; }
static int get_common_device(int a, int b) { return a == b ? a : KM_HOST; }

static int choose_build_device(const KmSparse *dst, int input_device_id,
                               KmDefaultDeviceFn get_default_device) {
  int target_device_id;
  /* An empty result from host inputs must not initialise the default device. */
  if (input_device_id == KM_HOST ||
      km_get_sparse_target(dst, get_default_device, &target_device_id) != KM_OK)
    return KM_HOST;
  return get_common_device(input_device_id, target_device_id);
}

/* km_stage_sparse_on_host for a dense input. */
static KmStatus stage_dense(const KmDense *d, KmDense *staged) {
  *staged = *d;
  staged->memory.role = KM_VIEW;
  if (get_dense_device(d) == KM_HOST) return KM_OK;
  KM_TRY(km_allocate_dense(staged, d->rows, d->cols, d->dtype, KM_HOST));
  return km_transfer_dense(staged, d, KM_NO_TRANS);
}

KM_INLINE KmStatus submit_build(KmSparse *result, const KmSparseSource *source, int device_id,
                                bool *needs_host) {
  const KmDense values = km_make_sparse_values_view(&source->matrix);
  const KmSparseBuildArgs args = {source, result, needs_host};
  return KM_SUBMIT(sparse_build, device_id, &args, {&source->dense, KM_READS},
                   {&source->indexes, KM_READS}, {&values, KM_READS});
}

[[gnu::noinline]] static KmStatus stage_and_build(KmSparse *result, const KmSparseSource *source) {
  KmSparseSource staged = {source->kind};
  KmStatus status = stage_dense(&source->indexes, &staged.indexes);
  if (status == KM_OK) status = stage_dense(&source->dense, &staged.dense);
  if (status == KM_OK) status = km_stage_sparse_on_host(&source->matrix, &staged.matrix);
  if (status == KM_OK) status = submit_build(result, &staged, KM_HOST, nullptr);
  km_free_sparse(&staged.matrix);
  km_free_dense(&staged.dense);
  km_free_dense(&staged.indexes);
  return status;
}

/* `input_device_id` is the device of all the source's inputs, or KM_HOST to build on the host. */
KM_INLINE KmStatus build_sparse(KmSparse *dst, int64_t rows, int64_t cols,
                                const KmSparseSource *source, int input_device_id,
                                KmDefaultDeviceFn get_default_device) {
  KmSparse result = {.rows = rows, .cols = cols, .dtype = dst->dtype};
  const bool has_gpu_input = get_dense_device(&source->dense) != KM_HOST ||
                             get_dense_device(&source->indexes) != KM_HOST ||
                             get_sparse_device(&source->matrix) != KM_HOST;
  const int device_id = choose_build_device(dst, input_device_id, get_default_device);
  bool needs_host = has_gpu_input && device_id == KM_HOST;
  KmStatus status = needs_host ? KM_OK : submit_build(&result, source, device_id, &needs_host);
  if (status == KM_OK && needs_host) status = stage_and_build(&result, source);
  return km_replace_sparse(dst, &result, status, get_default_device);
}

KmStatus km_sparse_resize(KmSparse *s, int64_t rows, int64_t cols, KmResize policy) {
  KM_TRY(km_check_sparse(s));
  if ((unsigned)policy > KM_COPY_DATA) {
    return KM_FAIL(KM_ERR_ARGUMENT, "policy is %d; expected a KmResize", (int)policy);
  }
  const KmSparseSource source = {KM_SPARSE_FROM_COPY,
                                 .matrix = policy == KM_COPY_DATA ? *s : (KmSparse){0}};
  return build_sparse(s, rows, cols, &source, KM_HOST, km_host_get_default_device);
}

KmStatus km_sparse_assign_elements(KmSparse *dst, int64_t rows, int64_t cols,
                                   const KmElement *elements, int64_t count,
                                   KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_sparse_operand(dst, "dst"));
  KM_TRY(km_check_sparse_size(rows, cols, count));
  if (count && !elements) return KM_FAIL(KM_ERR_ARGUMENT, "elements is a null pointer");
  const KmSparseSource source = {KM_SPARSE_FROM_ELEMENTS, .elements = elements,
                                 .element_count = count};
  return build_sparse(dst, rows, cols, &source, KM_HOST, get_default_device);
}

KmStatus km_sparse_assign_indexes(KmSparse *dst, const KmDense *indexes, const KmDense *weights,
                                  int64_t dim, KmTrans trans,
                                  KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_sparse_operand(dst, "dst"));
  KM_TRY(km_check_index_operand(indexes));
  KM_TRY(km_check_trans(trans));
  KM_TRY(km_check_sparse_size(indexes->cols, dim, indexes->cols));
  KmSparseSource source = {KM_SPARSE_FROM_INDEXES, .indexes = *indexes};
  int device_id = get_dense_device(indexes);
  if (weights) {
    KM_TRY(km_check_operand(weights, KM_ACCEPTED_DTYPES(sparse_build)));
    KM_TRY(km_check_shape(weights, 1, indexes->cols));
    source.dense = *weights;
    device_id = get_common_device(device_id, get_dense_device(weights));
  }
  if (!trans) return build_sparse(dst, indexes->cols, dim, &source, device_id, get_default_device);
  KmSparse untransposed = {.dtype = dst->dtype};
  KM_TRY(build_sparse(&untransposed, indexes->cols, dim, &source, KM_HOST,
                      km_host_get_default_device));
  const KmStatus status = km_sparse_assign(dst, &untransposed, trans, get_default_device);
  km_free_sparse(&untransposed);
  return status;
}

KmStatus km_sparse_assign_mat(KmSparse *dst, const KmDense *src,
                              KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_sparse_operand(dst, "dst"));
  KM_TRY(km_check_operand(src, KM_ACCEPTED_DTYPES(sparse_build)));
  KM_TRY(km_check_sparse_size(src->rows, src->cols, 0));
  const KmSparseSource source = {KM_SPARSE_FROM_DENSE, .dense = *src};
  return build_sparse(dst, src->rows, src->cols, &source, get_dense_device(src),
                      get_default_device);
}

KmStatus km_sparse_assign(KmSparse *dst, const KmSparse *src, KmTrans trans,
                          KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_sparse_operand(dst, "dst"));
  KM_TRY(km_check_sparse_operand(src, "src"));
  KM_TRY(km_check_trans(trans));
  const KmSparseSource source = {trans ? KM_SPARSE_FROM_TRANSPOSE : KM_SPARSE_FROM_COPY,
                                 .matrix = *src};
  return build_sparse(dst, trans ? src->cols : src->rows, trans ? src->rows : src->cols, &source,
                      get_sparse_device(src), get_default_device);
}

KmStatus km_sparse_select_rows(KmSparse *dst, const KmDense *indexes, const KmSparse *src,
                               KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_sparse_operand(dst, "dst"));
  KM_TRY(km_check_index_operand(indexes));
  KM_TRY(km_check_sparse_operand(src, "src"));
  KM_TRY(km_check_sparse_size(indexes->cols, src->cols, 0));
  const KmSparseSource source = {KM_SPARSE_FROM_ROWS, .indexes = *indexes, .matrix = *src};
  const int device_id = get_common_device(get_dense_device(indexes), get_sparse_device(src));
  return build_sparse(dst, indexes->cols, src->cols, &source, device_id, get_default_device);
}

/* Allocates *result, whose shape and count are set, and copies the blocks into it. */
static KmStatus stack_blocks(KmSparse *result, const void *parts, int64_t count,
                             KmSparse (*get_block)(const void *, int64_t), int device_id) {
  KM_TRY(km_allocate_sparse(result, device_id));
  if (!result->count) return KM_OK;
  const KmDense result_values = km_make_sparse_values_view(result);
  KmSparseCopyRowsArgs args = {*result};
  for (int64_t i = 0; i < count; i++) {
    const KmSparse block = get_block(parts, i);
    KM_TRY(km_stage_sparse(&block, device_id, &args.src));
    const KmDense values = km_make_sparse_values_view(&args.src);
    const KmStatus status = KM_SUBMIT(sparse_copy_rows, device_id, &args,
                                      {&result_values, KM_UPDATES}, {&values, KM_READS});
    km_free_sparse(&args.src);
    KM_TRY(status);
    args.first_row += block.rows;
    args.first_entry += block.count;
  }
  const KmSparseIndexArgs index_args = {result};
  return KM_SUBMIT(sparse_index, device_id, &index_args, {&result_values, KM_UPDATES});
}

KmStatus km_sparse_append_rows(KmSparse *dst, const void *parts, int64_t count,
                               KmSparse (*get_block)(const void *, int64_t),
                               KmDefaultDeviceFn get_default_device) {
  KM_TRY(km_check_sparse_operand(dst, "dst"));
  if (count < 0) return KM_FAIL(KM_ERR_ARGUMENT, "count is %" PRId64 "; expected 0 or more", count);
  if (count && !parts) return KM_FAIL(KM_ERR_ARGUMENT, "parts is a null pointer");
  KmSparse result = {.dtype = dst->dtype};
  int device_id = KM_HOST;
  for (int64_t i = 0; i < count; i++) {
    const KmSparse block = get_block(parts, i);
    KM_TRY(km_check_sparse_operand(&block, "an element of parts"));
    if (result.rows == 0) result.cols = block.cols;
    if (block.rows && block.cols != result.cols) {
      return KM_FAIL(KM_ERR_SHAPE,
                     "parts[%" PRId64 "] has shape " KM_SHAPE "; expected %" PRId64 " columns", i,
                     KM_SHAPE_OF(&block), result.cols);
    }
    if (block.count) {
      device_id = result.count ? get_common_device(device_id, block.memory.device_id)
                               : block.memory.device_id;
    }
    result.rows += block.rows;
    result.count += block.count;
  }
  const KmStatus status = stack_blocks(&result, parts, count, get_block,
                                       choose_build_device(dst, device_id, get_default_device));
  return km_replace_sparse(dst, &result, status, get_default_device);
}
