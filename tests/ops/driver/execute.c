/* Copies a test run's images into operands of its API, makes the call, and copies them back. */
#include <inttypes.h>
#include <string.h>

#include "tests/ops/driver/test_run.h"

/* The argument of the call and, for the Cu API, the storage of which it is a view. */
typedef struct Staged {
  Object argument, storage;
} Staged;

static void *get_first_element(const Image *image, void *data) {
  return (char *)data + image->start * km_dtype_size(image->dtype);
}

static void stage_host(const Image *image, Kind kind, Object *view) {
  void *data = get_first_element(image, image->after);
  switch (kind) {
    case KIND_MATRIX:
      view->matrix = km_matrix_wrap(data, image->dtype, image->rows, image->cols, image->stride);
      break;
    case KIND_VECTOR: view->vector = km_vector_wrap(data, image->dtype, image->cols); break;
    case KIND_ARRAY: view->array = km_array_wrap(data, image->cols); break;
  }
}

static void stage_cu(const Image *image, Kind kind, Layout layout, Staged *staged) {
  Object *view = &staged->argument, *storage = &staged->storage;
  if (kind == KIND_ARRAY) {
    /* The upload validates an owning array's indexes, and the kernel validates a view's. */
    const bool is_owner = layout == LAYOUT_PACKED;
    km_cu_array_assign_values(&storage->cu_array,
                              is_owner ? get_first_element(image, image->after) : image->after,
                              is_owner ? image->cols : image->length);
    view->cu_array = is_owner ? storage->cu_array
                              : km_cu_array_range(&storage->cu_array, image->start, image->cols);
    return;
  }
  storage->cu_vector.dtype = image->dtype;
  km_cu_vector_assign_from_host(&storage->cu_vector,
                                KM_REF(km_vector_wrap(image->after, image->dtype, image->length)));
  if (kind == KIND_VECTOR) {
    view->cu_vector = km_cu_vector_range(&storage->cu_vector, image->start, image->cols);
    return;
  }
  const KmCuVector body =
      km_cu_vector_range(&storage->cu_vector, image->start, image->rows * image->stride);
  view->cu_matrix = km_cu_matrix_col_range(
      KM_REF(km_cu_vector_as_matrix(&body, image->rows, image->stride)), 0, image->cols);
}

static void unstage_cu(const Image *image, Kind kind, bool read_back, Object *storage) {
  if (kind == KIND_ARRAY) {
    km_cu_array_free(&storage->cu_array);
    return;
  }
  if (read_back) {
    km_cu_vector_copy_to_host(&storage->cu_vector,
                              KM_REF(km_vector_wrap(image->after, image->dtype, image->length)));
  }
  km_cu_vector_free(&storage->cu_vector);
}

/* Moves a vector or an array that the call sized into its image. */
static void download_resized_operand(TestRun *test_run, int i, Object *object) {
  const Image *image = &test_run->image[i];
  const bool cu = test_run->test_case.api == API_CU;
  const int64_t dim = object->vector.dim;
  void *data = get_first_element(image, image->after);
  if (dim != image->cols && (test_run->status == KM_OK || dim > 0)) {
    record_test_failure(test_run, "operand %d was resized to %" PRId64, i, dim);
  }
  const bool fits = dim == image->cols;
  if (image->dtype == KM_I32) {
    if (fits)
      cu ? km_cu_array_copy_to_values(&object->cu_array, data, dim)
         : km_array_copy_to_values(&object->array, data, dim);
    cu ? km_cu_array_free(&object->cu_array) : km_array_free(&object->array);
  } else {
    KmVector host = km_vector_wrap(data, image->dtype, image->cols);
    if (fits)
      cu ? km_cu_vector_copy_to_host(&object->cu_vector, &host)
         : km_vector_copy_from_vec(&host, &object->vector);
    cu ? km_cu_vector_free(&object->cu_vector) : km_vector_free(&object->vector);
  }
}

void execute_test_run(TestRun *test_run) {
  const Case *test_case = &test_run->test_case;
  Staged staged[MAX_OPERANDS];
  memset(staged, 0, sizeof staged);
  Call *call = &test_run->call;
  *call = (Call){.size = test_case->size,
                 .setting = test_case->setting,
                 .rng = test_run->first_rng,
                 .labels = test_run->labels};
  km_clear_error();
  for (int i = 0; i < test_run->plan.count; i++) {
    const Operand *operand = &test_run->plan.operand[i];
    const Image *image = &test_run->image[i];
    call->operand[i] = &staged[i == test_case->alias ? 0 : i].argument;
    if (i > 0 && i == test_case->alias) continue;
    memcpy(image->after, image->before, image->length * km_dtype_size(image->dtype));
    if (operand->resized) {
      if (operand->kind == KIND_VECTOR) staged[i].argument.vector.dtype = image->dtype;
    } else if (test_case->api == API_CU) {
      stage_cu(image, operand->kind, test_case->layout, &staged[i]);
    } else {
      stage_host(image, operand->kind, &staged[i].argument);
    }
  }
  if (km_error() != KM_OK)
    record_test_failure(test_run, "setting up: %s", km_first_error_message());

  if (test_run->perturb_arguments) test_run->perturb_arguments(test_run, call);
  test_run->result = test_case->operation->invoke[test_case->api](call);
  test_run->status = km_error();
  snprintf(test_run->message, sizeof test_run->message, "%s",
           test_run->status ? km_first_error_message() : "");

  km_clear_error();
  for (int i = 0; i < test_run->plan.count; i++) {
    if (test_run->plan.operand[i].resized) {
      download_resized_operand(test_run, i, &staged[i].argument);
    } else if (test_case->api == API_CU && (i == 0 || i != test_case->alias)) {
      /* Each download waits for the GPU, so only one layout checks that inputs are untouched. */
      const Operand *operand = &test_run->plan.operand[i];
      const bool read_back = (operand->role & ROLE_WRITE) || test_case->layout == LAYOUT_SCATTERED;
      unstage_cu(&test_run->image[i], operand->kind, read_back, &staged[i].storage);
    }
  }
  if (km_error() != KM_OK)
    record_test_failure(test_run, "reading back: %s", km_first_error_message());
}
