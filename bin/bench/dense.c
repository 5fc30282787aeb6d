/* A row for every operation of the catalog. */
#include "bin/bench/dense.h"

#include <stdlib.h>
#include <string.h>

#include "bin/catalog/catalog.h"

/* A row that the peer timers also time, with their name and scalar arguments. */
typedef struct DenseCase {
  const char *name, *operation;
  Setting setting;
  bool is_transposed; /* the row's shape is that of the transposed source */
} DenseCase;

static const DenseCase standard_cases[] = {
    {"Set", "matrix_set", {1}},
    {"CopyFromMat", "matrix_copy_from_mat"},
    {"CopyFromMat-trans", "matrix_copy_from_mat", {KM_TRANS}, true},
    {"Scale", "matrix_scale", {-1}},
    {"AddMat", "matrix_add_mat", {0.5}},
    {"AddMat-trans", "matrix_add_mat", {0.5, KM_TRANS}, true},
    {"MulElements", "matrix_mul_elements"},
    {"Floor", "matrix_floor"},
    {"Exp", "matrix_exp"},
    {"Log", "matrix_log"},
    {"Pow", "matrix_pow", {0.3}},
    {"Sigmoid", "matrix_sigmoid"},
    {"Tanh", "matrix_tanh"},
    {"DiffSigmoid", "matrix_diff_sigmoid"},
    {"AddVecToRows", "matrix_add_vec_to_rows", {1, 1}},
    {"MulColsVec", "matrix_mul_cols_vec"},
    {"MulRowsVec", "matrix_mul_rows_vec"},
    {"Sum", "matrix_sum"},
    {"Max", "matrix_max"},
    {"TraceMatMat-trans", "matrix_trace_mat_mat", {KM_TRANS}},
    {"ApproxEqual", "matrix_approx_equal", {0.01}},
    {"AddRowSumMat", "vector_add_row_sum_mat", {1}},
    {"AddColSumMat", "vector_add_col_sum_mat", {1}},
    {"AddDiagMat2", "vector_add_diag_mat2", {1}},
    {"AddDiagMat2-trans", "vector_add_diag_mat2", {1, KM_TRANS}},
    {"AddMatVec", "vector_add_mat_vec", {1}},
    {"FindRowMaxId", "matrix_find_row_max_id"},
    {"SoftMaxPerRow", "matrix_softmax_per_row"},
    {"LogSoftMaxPerRow", "matrix_log_softmax_per_row"},
    {"DiffSoftmaxPerRow", "matrix_diff_softmax_per_row"},
    {"DiffLogSoftmaxPerRow", "matrix_diff_log_softmax_per_row"},
    {"NormalizePerRow", "matrix_normalize_per_row", {1}},
    {"GroupPnorm-4", "matrix_group_pnorm", {4, 2}},
    {"GroupMax-4", "matrix_group_max", {4}},
    {"CopyRows", "matrix_copy_rows", {1}},
    {"AddRows", "matrix_add_rows", {1, 0.5}},
    {"CopyCols", "matrix_copy_cols", {1}},
    {"SetRandn", "matrix_set_randn"},
    {"SetRandUniform", "matrix_set_rand_uniform"},
};

/* The storage of one operand. `matrix` also stores a vector's elements. */
typedef struct OperandStorage {
  BenchMatrix matrix;
  KmCuVector vector;
  KmCuArray array;
} OperandStorage;

typedef struct BoundCall {
  const Operation *operation;
  Call call;
} BoundCall;

static void run_bound_call(void *context) {
  BoundCall *bound_call = context;
  bound_call->operation->invoke[API_CU](&bound_call->call);
}

static void *allocate_zeroed(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (memory) return memory;
  fputs("kmat-bench: out of memory\n", stderr);
  exit(EXIT_FAILURE);
}

static void fill_operand(KmCuMatrix *m, Values values, KmRng *rng) {
  if (values == NORMAL) {
    km_cu_matrix_set_randn(m, rng);
  } else if (values == FACTORS) {
    km_cu_matrix_set(m, 1);
  } else {
    km_cu_matrix_set_rand_uniform(m, rng);
    if (values != UNIT) km_cu_matrix_add(m, values == POSITIVE ? 0.5 : -0.5);
    if (values == SIGNED_UNIT) km_cu_matrix_scale(m, 2);
  }
}

/* Allocates and fills the operand, and returns the pointer to pass to the call. */
static void *make_operand(const Bench *bench, const Operand *operand, KmRng *rng,
                          OperandStorage *storage) {
  if (operand->kind == KIND_ARRAY) {
    if (operand->resized) return &storage->array;
    int32_t *indexes = allocate_zeroed(operand->cols, sizeof *indexes);
    generate_indexes(operand, rng, indexes);
    km_cu_array_assign_values(&storage->array, indexes, operand->cols);
    free(indexes);
    return &storage->array;
  }
  storage->vector.dtype = bench->dtype;
  if (operand->resized) return &storage->vector;
  storage->matrix = make_bench_matrix(bench, operand->rows, operand->cols);
  if (operand->role & ROLE_READ) fill_operand(&storage->matrix.view, operand->values, rng);
  if (operand->kind == KIND_MATRIX) return &storage->matrix.view;
  storage->vector = km_cu_matrix_row(&storage->matrix.view, 0);
  return &storage->vector;
}

static void time_row(const Bench *bench, const DenseCase *entry, Shape shape) {
  const Size size =
      entry->is_transposed ? (Size){shape.cols, shape.rows} : (Size){shape.rows, shape.cols};
  BoundCall bound_call = {find_catalog_operation(entry->operation),
                          {.size = size, .setting = entry->setting, .rng = km_rng(1)}};
  const Plan plan = make_call_plan(bound_call.operation, size, entry->setting);
  const Description call = describe_call(bound_call.operation, size, entry->setting);
  char shape_label[48];
  snprintf(shape_label, sizeof shape_label, "%lldx%lld", (long long)shape.rows,
           (long long)shape.cols);
  const bool has_labels = bench->suite == SUITE_MODELS;
  const Row row = {entry->name,
                   shape.rows,
                   shape.cols,
                   .bytes = compute_min_traffic(&plan, bench->dtype, get_cache_line_bytes(bench)),
                   .returns_scalar = plan.result != RESULT_STATUS || plan.labels > 0,
                   .call = call.text,
                   .shape = has_labels ? shape_label : nullptr,
                   .dtype = has_labels ? km_dtype_name(bench->dtype) : nullptr};
  if (plan.is_invalid || !should_time_row(bench, &row)) return;

  OperandStorage storage[MAX_OPERANDS] = {0};
  for (int i = 0; i < plan.count; i++) {
    bound_call.call.operand[i] =
        make_operand(bench, &plan.operand[i], &bound_call.call.rng, &storage[i]);
  }
  /* A comparison that is false could stop early. */
  for (int i = 0; i < plan.count && plan.result == RESULT_TRUTH; i++) {
    KmRng shared_rng = km_rng(1);
    fill_operand(&storage[i].matrix.view, NORMAL, &shared_rng);
  }
  KmElement *labels = allocate_zeroed(plan.labels, sizeof *labels);
  generate_labels(&plan, &bound_call.call.rng, labels);
  bound_call.call.labels = labels;

  time_benchmark(bench, &row, run_bound_call, &bound_call);

  free(labels);
  for (int i = 0; i < plan.count; i++) {
    km_cu_array_free(&storage[i].array);
    km_cu_vector_free(&storage[i].vector);
    km_cu_matrix_free(&storage[i].matrix.storage);
  }
}

/* Returns a mask with one bit per transposable operand, set if `setting` transposes it. */
static unsigned get_transpose_mask(const Operation *operation, Setting setting) {
  const Plan plan = make_call_plan(operation, (Size){1, 1}, setting);
  unsigned bits = 0;
  for (int i = 0, bit = 0; i < plan.count; i++) {
    if (plan.operand[i].trans) bits |= (setting.p[plan.operand[i].trans - 1] != 0) << bit++;
  }
  return bits;
}

/* Times each transpose pattern that no standard row covers. The first row has the function's name;
 * the others append a letter for each operand up to the last transposed one. */
static void time_operation(const Bench *bench, const Operation *operation, Shape shape) {
  unsigned covered_patterns = 0;
  for (int i = 0; i < COUNT_OF(standard_cases); i++) {
    if (strcmp(standard_cases[i].operation, operation->name) != 0) continue;
    covered_patterns |= 1U << get_transpose_mask(operation, standard_cases[i].setting);
  }
  for (int i = 0; i < operation->setting_count; i++) {
    static const char *const suffixes[] = {"-N", "-T", "-NT", "-TT"};
    const unsigned pattern = get_transpose_mask(operation, operation->settings[i]);
    if (covered_patterns >> pattern & 1) continue;
    covered_patterns |= 1U << pattern;
    char name[64];
    snprintf(name, sizeof name, "%s%s", operation->name, i ? suffixes[pattern % 4] : "");
    time_row(bench, &(DenseCase){name, operation->name, operation->settings[i]}, shape);
  }
}

void time_standard_rows(const Bench *bench, const char *name, Shape shape) {
  for (int i = 0; i < COUNT_OF(standard_cases); i++) {
    if (!name || strcmp(name, standard_cases[i].name) == 0)
      time_row(bench, &standard_cases[i], shape);
  }
}

void time_catalog_row(const Bench *bench, const char *name, const char *operation, Shape shape) {
  time_row(bench, &(DenseCase){name, operation}, shape);
}

void run_dense_benchmarks(const Bench *bench) {
  const Shapes shapes = get_dense_shapes(bench);
  for (int s = 0; s < shapes.count; s++) {
    time_standard_rows(bench, nullptr, shapes.items[s]);
    for (int i = 0; i < count_catalog_operations() && bench->suite == SUITE_ALL; i++) {
      time_operation(bench, get_catalog_operation(i), shapes.items[s]);
    }
  }
}
