/* Resizes 256 matrices, in random order, between empty and a fixed random shape. On a GPU, the same
 * sequence is also timed with CUDA's allocators. */
#include <math.h>

#include "bin/bench/row.h"

#ifdef BENCH_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

constexpr int SLOT_COUNT = 256;
constexpr int RESIZE_COUNT = 1 << 16;

typedef struct Slot {
  KmCuMatrix matrix;
  int64_t rows, cols;
} Slot;

typedef struct Workload {
  Slot slots[SLOT_COUNT];
  uint8_t slot_indexes[RESIZE_COUNT];
} Workload;

/* The Mersenne Twister with seed 1, so that the shapes and their order match the Kaldi timer's. */
constexpr int TWISTER_WORDS = 624;
constexpr int TWISTER_OFFSET = 397;

typedef struct Twister {
  uint32_t words[TWISTER_WORDS];
  int index;
} Twister;

static Twister make_twister(void) {
  Twister t = {{1}};
  for (uint32_t i = 1; i < TWISTER_WORDS; i++) {
    t.words[i] = 1812433253U * (t.words[i - 1] ^ t.words[i - 1] >> 30) + i;
  }
  return t;
}

static uint32_t draw_word(Twister *t) {
  const int index = t->index, next = t->index = (index + 1) % TWISTER_WORDS;
  const uint32_t joined = (t->words[index] & 0x80000000U) | (t->words[next] & 0x7fffffffU);
  uint32_t x = t->words[index] =
      t->words[(index + TWISTER_OFFSET) % TWISTER_WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908b0dfU;
  x ^= x >> 11;
  x ^= x << 7 & 0x9d2c5680U;
  x ^= x << 15 & 0xefc60000U;
  return x ^ x >> 18;
}

static int64_t draw_dimension(Twister *t, int multiple) {
  const int64_t root = 1 + draw_word(t) % 10;
  return root * root * multiple;
}

/* Draws the shapes and the resize order. Returns the mean elements allocated per resize. */
static double make_workload(Workload *workload, int multiple, KmDtype dtype) {
  Twister t = make_twister();
  for (Slot *slot = workload->slots; slot < workload->slots + SLOT_COUNT; slot++) {
    *slot = (Slot){{.dtype = dtype}, .rows = draw_dimension(&t, multiple)};
    slot->cols = draw_dimension(&t, multiple);
  }
  int64_t elements = 0;
  for (int i = 0; i < RESIZE_COUNT; i++) {
    workload->slot_indexes[i] = (uint8_t)draw_word(&t);
    elements += workload->slots[workload->slot_indexes[i]].rows *
                workload->slots[workload->slot_indexes[i]].cols;
  }
  return (double)elements / 2 / RESIZE_COUNT;
}

static void run_workload(void *context) {
  Workload *workload = context;
  for (int i = 0; i < RESIZE_COUNT; i++) {
    Slot *slot = &workload->slots[workload->slot_indexes[i]];
    if (slot->matrix.rows) {
      km_cu_matrix_resize(&slot->matrix, 0, 0, KM_UNDEFINED);
    } else {
      km_cu_matrix_resize(&slot->matrix, slot->rows, slot->cols, KM_UNDEFINED);
    }
  }
}

#ifdef BENCH_HAVE_CUDA
/* Returns the nanoseconds per resize over `count` resizes, after as many warm-up ones, or NaN. */
static double time_cuda(const Workload *workload, bool async, int count) {
  void *blocks[SLOT_COUNT] = {0};
  bool failed = false;
  KmTimer timer = km_timer();
  for (int i = 0; i < 2 * count && !failed; i++) {
    if (i == count) timer = km_timer();
    const Slot *slot = &workload->slots[workload->slot_indexes[i]];
    const size_t bytes = slot->rows * slot->cols * km_dtype_size(slot->matrix.dtype);
    void **block = &blocks[workload->slot_indexes[i]];
    if (*block) {
      failed = async ? cudaFreeAsync(*block, 0) : cudaFree(*block);
      *block = nullptr;
    } else {
      failed = async ? cudaMallocAsync(block, bytes, 0) : cudaMalloc(block, bytes);
    }
  }
  const double seconds = km_timer_elapsed(timer);
  for (int i = 0; i < SLOT_COUNT; i++) cudaFree(blocks[i]);
  cudaDeviceSynchronize();
  return failed ? NAN : 1e9 * seconds / count;
}
#endif

static void print_pool_stats(const Bench *bench) {
  KmPoolStats pool = {0};
  km_pool_stats(&pool);
  print_row_detail(bench, "at most %.1f MiB reserved for %.1f MiB live: %.2f times",
                   (double)pool.peak_reserved_bytes / (1 << 20),
                   (double)pool.peak_live_bytes / (1 << 20),
                   (double)pool.peak_reserved_bytes / (double)pool.peak_live_bytes);
}

static void time_resize(const Bench *bench, int multiple) {
  static Workload workload;
  const Row row = {"Resize-x65536", multiple, 0};
  if (!should_time_row(bench, &row)) return;
  const double elements = make_workload(&workload, multiple, bench->dtype);
  km_pool_trim();
  km_pool_reset_peaks();
  const double seconds = time_benchmark(bench, &row, run_workload, &workload) / RESIZE_COUNT;
  for (int i = 0; i < SLOT_COUNT; i++) km_cu_matrix_free(&workload.slots[i].matrix);
  if (isnan(seconds)) return;
  print_row_detail(bench, "%.1f ns a resize, %.3g elements allocated a second", 1e9 * seconds,
                   elements / seconds);
  if (!bench->gpu) return;
  print_pool_stats(bench);
#ifdef BENCH_HAVE_CUDA
  cudaSetDevice(km_device_current());
  print_row_detail(bench, "%.0f ns with cudaMalloc, %.0f ns with cudaMallocAsync",
                   time_cuda(&workload, false, 2 * SLOT_COUNT),
                   time_cuda(&workload, true, RESIZE_COUNT / 4));
#endif
}

void run_resize_benchmarks(const Bench *bench) {
  if (has_user_shapes(bench)) return;
  for (int multiple = 1; multiple <= 16; multiple *= 4) time_resize(bench, multiple);
}
