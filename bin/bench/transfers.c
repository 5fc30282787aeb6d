/* Copies between the host and a GPU, from pageable and from pinned memory. */
#include "bin/bench/row.h"

typedef struct Operands {
  KmCuMatrix device;
  KmMatrix host;
} Operands;

static void upload_matrix(void *context) {
  Operands *o = context;
  km_cu_matrix_copy_from_host(&o->device, &o->host, KM_NO_TRANS);
}

static void download_matrix(void *context) {
  Operands *o = context;
  km_cu_matrix_copy_to_host(&o->device, &o->host, KM_NO_TRANS);
}

typedef struct Transfer {
  const char *name;
  void (*call)(void *);
  bool pinned;
} Transfer;

static void time_transfer(const Bench *bench, Transfer transfer, Shape shape) {
  const double bytes = (double)(shape.rows * shape.cols) * (double)km_dtype_size(bench->dtype);
  const Row row = {transfer.name, shape.rows, shape.cols, .bus_bytes = bytes};
  if (!should_time_row(bench, &row)) return;
  BenchMatrix device = make_bench_matrix(bench, shape.rows, shape.cols);
  Operands operands = {device.view, {.dtype = bench->dtype}};
  (transfer.pinned ? km_matrix_resize_pinned : km_matrix_resize)(&operands.host, shape.rows,
                                                                 shape.cols, KM_UNDEFINED);
  km_matrix_set_sequence(&operands.host, 0, 1);
  upload_matrix(&operands);
  time_benchmark(bench, &row, transfer.call, &operands);
  km_matrix_free(&operands.host);
  km_cu_matrix_free(&device.storage);
}

void run_transfer_benchmarks(const Bench *bench) {
  static const Transfer transfers[] = {{"upload", upload_matrix},
                                       {"download", download_matrix},
                                       {"upload-pinned", upload_matrix, true},
                                       {"download-pinned", download_matrix, true}};
  if (!bench->gpu) return;
  const Shapes shapes = get_dense_shapes(bench);
  for (int s = 0; s < shapes.count; s++) {
    for (int t = 0; t < COUNT_OF(transfers); t++) {
      if (transfers[t].pinned && bench->suite == SUITE_STANDARD) continue;
      time_transfer(bench, transfers[t], shapes.items[s]);
    }
  }
}
