/* The interface for kmat-bench's rows. A group is a function that does this for each of its rows:
 *
 *   const Row row = {"Scale", rows, cols, .bytes = 2 * size};
 *   if (!should_time_row(bench, &row)) continue;
 *   ...allocate the operands...
 *   time_benchmark(bench, &row, scale, &operands);
 *   ...free them...
 *
 * Each group runs twice. The first pass only counts the rows, so a group must do no work until
 * should_time_row returns true. Groups need not check kmat's calls: a row is reported as failed if
 * its set-up or timing sets km_error(). */
#ifndef KM_BIN_BENCH_ROW_H
#define KM_BIN_BENCH_ROW_H

#include <kmat/kmat.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef enum BenchSuite {
  SUITE_QUICK,    /* the standard rows on fewer shapes, and the cost of a call */
  SUITE_STANDARD, /* the rows that the peer timers print */
  SUITE_ALL,      /* those, and every other row except the next suite's */
  SUITE_MODELS,   /* the groups of models/groups.h */
} BenchSuite;

/* `k` is a product's inner dimension, or 0. */
typedef struct Shape {
  int64_t rows, cols, k;
} Shape;

typedef struct Shapes {
  const Shape *items;
  int count;
} Shapes;

#define SHAPES_OF(array) ((Shapes){(array), COUNT_OF(array)})

/* The settings from the command line. */
typedef struct Bench {
  BenchSuite suite;
  bool sweep; /* --suite sweep: SUITE_ALL, with the lists of shapes below filled in */
  bool gpu;
  KmDtype dtype;
  /* From --shape RxC and from --shape MxNxK. If either has items, groups use only these. */
  Shapes matrix_shapes, product_shapes;
  /* From --layout: matrices are views that start `col_offset` columns into rows of this kind. */
  int64_t col_offset;
  KmStride stride;
  struct Session *session;
} Bench;

static inline bool has_user_shapes(const Bench *bench) {
  return bench->matrix_shapes.count + bench->product_shapes.count > 0;
}

typedef struct Row {
  const char *name;
  int64_t rows, cols;
  double bytes;        /* the minimum device memory traffic of one call, or 0 */
  double flops;        /* of one call, or 0; its rate is printed in these if set */
  double bus_bytes;    /* what one call moves between the host and a GPU, or 0 */
  int repeat_count;    /* if set, `call` does the work this many times and the time is divided */
  bool returns_scalar; /* the call synchronises to return a value to the host */
  const char *call;    /* if set, what --list adds for the peer timers: see describe_call */
  /* In --suite models these identify the row instead of `rows` and `cols`, such as "base,batch=1"
   * and "f32", "f16", "bf16" or "int8". */
  const char *shape, *dtype;
} Row;

/* Whether the row is to be timed now. */
bool should_time_row(const Bench *bench, const Row *row);
/* Times back-to-back calls and prints the row. Returns the seconds for one, or NaN on a failure. */
double time_benchmark(const Bench *bench, const Row *row, void (*call)(void *), void *context);
/* Prints a line of further measurements under the last row, to stderr with --tsv. */
[[gnu::format(printf, 2, 3)]] void print_row_detail(const Bench *bench, const char *format, ...);

/* A zeroed matrix with the selected dtype and layout. Use `view`; free `storage`. */
typedef struct BenchMatrix {
  KmCuMatrix view, storage;
} BenchMatrix;

BenchMatrix make_bench_matrix(const Bench *bench, int64_t rows, int64_t cols);
/* The shapes for a row that takes any matrix: the user's, or else the suite's. */
Shapes get_dense_shapes(const Bench *bench);
/* Fills in the shapes of --suite sweep, unless the user gave some. */
void select_sweep_shapes(Bench *bench);
/* Returns the traffic of one isolated element access: a GPU sector or a CPU cache line. */
static inline double get_cache_line_bytes(const Bench *bench) { return bench->gpu ? 32 : 64; }

/* The groups. main.c lists them in the order in which they run. */
void run_dense_benchmarks(const Bench *bench);
void run_transfer_benchmarks(const Bench *bench);
void run_pipeline_benchmarks(const Bench *bench);
void run_gemm_benchmarks(const Bench *bench);
void run_speech_gemm_benchmarks(const Bench *bench);
void run_sparse_benchmarks(const Bench *bench);
void run_fft_benchmarks(const Bench *bench);
void run_case_benchmarks(const Bench *bench);
void run_complex_benchmarks(const Bench *bench);
void run_lstm_benchmarks(const Bench *bench);
void run_user_kernel_benchmarks(const Bench *bench);
void run_codec_benchmarks(const Bench *bench);
void run_overhead_benchmarks(const Bench *bench);
void run_replay_benchmarks(const Bench *bench);
void run_resize_benchmarks(const Bench *bench);
/* run_gemm_benchmarks calls this. */
void run_tdnnf_benchmarks(const Bench *bench);

#endif
