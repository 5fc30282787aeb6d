#include "bin/bench/roofline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "bin/bench/timing.h"

/* Host bandwidth is measured at each power-of-two size, because it differs by cache level. */
constexpr int MIN_LOG2_BYTES = 16;
constexpr int MAX_LOG2_BYTES = 30;

typedef struct Buffer {
  char *data;
  size_t bytes;
  int threads;
  void (*pass)(char *chunk, size_t bytes);
} Buffer;

static void fill_chunk(char *chunk, size_t bytes) { memset(chunk, 1, bytes); }
static void copy_chunk(char *chunk, size_t bytes) { memcpy(chunk, chunk + bytes / 2, bytes / 2); }
static void scan_chunk(char *chunk, size_t bytes) {
  const void *volatile found = memchr(chunk, 0, bytes);
  (void)found;
}

static void run_memory_pass(void *context) {
  const Buffer *buffer = context;
  const size_t bytes = buffer->bytes / (size_t)buffer->threads;
#pragma omp parallel for num_threads(buffer->threads) schedule(static)
  for (int i = 0; i < buffer->threads; i++) buffer->pass(buffer->data + i * bytes, bytes);
}

static double measure_host_memory(size_t bytes) {
  Buffer buffer = {aligned_alloc(4096, bytes), bytes};
  if (!buffer.data) return NAN;
  void (*const passes[])(char *, size_t) = {fill_chunk, copy_chunk, scan_chunk};
  double seconds = NAN;
  for (int i = 0; i < 2 * COUNT_OF(passes); i++) {
    buffer.threads = i < COUNT_OF(passes) ? km_num_threads() : 1;
    buffer.pass = passes[i % COUNT_OF(passes)];
    seconds = fmin(seconds, time_call(LIMIT_BATCH_SECONDS, run_memory_pass, &buffer));
  }
  free(buffer.data);
  return (double)bytes / seconds;
}

/* A row that works in place touches only half the bytes that it moves. */
static double get_host_memory_rate(double bytes_moved) {
  static double rates[MAX_LOG2_BYTES + 1];
  const int size = (int)fmin(fmax(log2(bytes_moved / 2), MIN_LOG2_BYTES), MAX_LOG2_BYTES);
  if (rates[size] == 0) rates[size] = measure_host_memory((size_t)1 << size);
  return rates[size];
}

static void multiply_square_matrices(void *context) {
  KmCuMatrix *m = context;
  km_cu_matrix_add_mat_mat(&m[0], 1, &m[1], KM_NO_TRANS, &m[2], KM_TRANS, 0);
}

static double measure_gemm_rate(const Bench *bench) {
  const int64_t size = bench->gpu ? 4096 : 1536;
  KmCuMatrix m[3];
  KmRng rng = km_rng(1);
  for (int i = 0; i < COUNT_OF(m); i++) {
    m[i] = (KmCuMatrix){.dtype = bench->dtype};
    km_cu_matrix_resize(&m[i], size, size, KM_UNDEFINED);
    km_cu_matrix_set_randn(&m[i], &rng);
  }
  const double seconds = time_call(LIMIT_BATCH_SECONDS, multiply_square_matrices, m);
  for (int i = 0; i < COUNT_OF(m); i++) km_cu_matrix_free(&m[i]);
  km_clear_error();
  return 2 * pow((double)size, 3) / seconds;
}

double compute_row_rate(const Row *row, double seconds) {
  const double work = row->flops > 0       ? row->flops
                      : row->bus_bytes > 0 ? row->bus_bytes
                                           : row->bytes;
  return work > 0 ? work / seconds : NAN;
}

static void set_one_element(void *m) { km_cu_matrix_set(m, 1); }
static void sum_one_element(void *m) { km_cu_matrix_sum(m); }

/* Times the cheapest call that queues work or, if `synchronizes`, that also returns a scalar. */
static double measure_call_seconds(bool synchronizes) {
  KmCuMatrix one = {0};
  km_cu_matrix_resize(&one, 1, 1, KM_SET_ZERO);
  const double seconds =
      time_call(LIMIT_BATCH_SECONDS, synchronizes ? sum_one_element : set_one_element, &one);
  km_cu_matrix_free(&one);
  km_clear_error();
  return seconds;
}

static double compute_traffic_seconds(const Bench *bench, const Row *row) {
#ifdef BENCH_HAVE_CUDA
  static double bus, memory;
  if (bench->gpu && row->bus_bytes > 0) {
    if (bus == 0) bus = measure_gpu_bus_rate();
    return row->bus_bytes / bus;
  }
  if (bench->gpu && row->bytes > 0) {
    if (memory == 0) memory = measure_gpu_memory_rate();
    return row->bytes / memory;
  }
#else
  (void)bench;
#endif
  return row->bytes > 0 ? row->bytes / get_host_memory_rate(row->bytes) : NAN;
}

double compute_limit_seconds(const Bench *bench, const Row *row) {
  static double gemm_rates[KM_DTYPE_COUNT], call_overheads[2];
  double seconds = compute_traffic_seconds(bench, row);
  /* The measured product is no limit for narrower dtypes. */
  if (row->flops > 0 && (!row->dtype || strcmp(row->dtype, "f32") == 0)) {
    double *rate = &gemm_rates[bench->dtype];
    if (*rate == 0) *rate = measure_gemm_rate(bench);
    seconds = fmax(seconds, row->flops / *rate);
  }
  if (isnan(seconds)) return NAN;
  const bool synchronizes = row->returns_scalar || row->bus_bytes > 0;
  if (call_overheads[synchronizes] == 0)
    call_overheads[synchronizes] = measure_call_seconds(synchronizes);
  return fmax(seconds, call_overheads[synchronizes]);
}
