/* gmm-train's features: each rank's shard, and the statistics of all shards. */
#ifndef GMM_TRAIN_DATA_H
#define GMM_TRAIN_DATA_H

#include <math.h>

#include "gmm-train-job.h"

static KmMatrix make_zeros(int64_t rows, int64_t cols) {
  KmMatrix m = {.dtype = KM_F64};
  check_status(km_matrix_resize(&m, rows, cols, KM_SET_ZERO));
  return m;
}

#define AT(m, r, c) (((double *)(m).data)[(r) * (m).stride + (c)])

typedef struct Data {
  KmCuMatrix x;     /* this rank's frames minus `centre`, to reduce rounding error */
  KmMatrix lengths; /* of all ranks' entries: entry i * ranks + r is at (i, r) */
  KmVector centre, variance;
  int64_t frames; /* of all ranks */
} Data;

static Data read_shard(const char *name, int flags, KmDtype dtype) {
  Data data = {{.dtype = dtype}, make_zeros(0, ranks), {.dtype = KM_F64}, {.dtype = KM_F64}};
  KmMatrix entry = {.dtype = dtype};
  KmReader *table;
  char *buffer = NULL;
  int64_t entries = 0, frames = 0, dim = 0, bytes = 0, capacity = 0;
  check_collective(km_mpi_reader_open_table(&table, name, KM_KIND_MATRIX, flags, MPI_COMM_WORLD));
  for (const char *key; (key = km_reader_next(table)); entries++) {
    check_status(km_matrix_read(&entry, table));
    if (entries == data.lengths.rows)
      check_status(km_matrix_resize(&data.lengths, 2 * entries + 64, ranks, KM_COPY_DATA));
    if (!entry.data) continue;
    check_condition(!dim || entry.cols == dim, key,
                    "its dimension is not that of the entries before");
    check_condition(km_matrix_largest_abs_elem(&entry) < 1e15, key,
                    "a value is NaN, or 1e15 or more");
    const int64_t size = km_matrix_size_in_bytes(&entry);
    if (!buffer || bytes + size > capacity) {
      char *larger = realloc(buffer, capacity = 3 * (bytes + size) / 2);
      check_condition(larger, key, "out of memory");
      buffer = larger;
    }
    memcpy(buffer + bytes, entry.data, size);
    AT(data.lengths, entries, rank) = entry.rows;
    bytes += size, frames += entry.rows, dim = entry.cols;
  }
  check_status(km_reader_close(table));

  /* A sum over otherwise zero matrices is an all-gather. A rank with no frames gets the dimension
   * from the others. */
  KmMatrix sizes = make_zeros(2, ranks);
  AT(sizes, 0, rank) = entries, AT(sizes, 1, rank) = dim;
  check_collective(km_mpi_sum_matrix(&sizes, MPI_COMM_WORLD));
  const int64_t max_entries = km_vector_max(KM_REF(km_matrix_row(&sizes, 0)));
  const int64_t max_dim = km_vector_max(KM_REF(km_matrix_row(&sizes, 1)));
  check_condition(max_dim > 0, name, "there are no frames");
  check_condition(!dim || dim == max_dim, name, "the entries differ in dimension");
  check_status(km_matrix_resize(&data.lengths, max_entries, ranks, KM_COPY_DATA));
  check_collective(km_mpi_sum_matrix(&data.lengths, MPI_COMM_WORLD));
  data.frames = km_matrix_sum(&data.lengths);

  KmMatrix x = km_matrix_wrap(buffer, dtype, frames, max_dim, max_dim);
  check_status(km_vector_resize(&data.centre, max_dim, KM_SET_ZERO));
  check_status(km_vector_resize(&data.variance, max_dim, KM_SET_ZERO));
  km_vector_add_row_sum_mat(&data.centre, 1.0 / data.frames, &x, 0);
  check_collective(km_mpi_sum_vector(&data.centre, MPI_COMM_WORLD));
  km_matrix_add_vec_to_rows(&x, -1, &data.centre, 1);
  km_vector_add_diag_mat2(&data.variance, 1.0 / data.frames, &x, KM_TRANS, 0);
  check_collective(km_mpi_sum_vector(&data.variance, MPI_COMM_WORLD));
  for (int64_t d = 0; d < max_dim; d++) { /* a constant column has no scale of its own */
    const double square = pow(km_vector_get(&data.centre, d), 2);
    if (km_vector_get(&data.variance, d) <= 1e-13 * square + 1e-30)
      km_vector_put(&data.variance, d, fmax(square, 1));
  }
  check_status(km_cu_matrix_assign_from_host(&data.x, &x, KM_NO_TRANS));
  free(buffer);
  km_matrix_free(&entry);
  km_matrix_free(&sizes);
  return data;
}

static void free_data(Data *data) {
  km_cu_matrix_free(&data->x);
  km_matrix_free(&data->lengths);
  km_vector_free(&data->centre);
  km_vector_free(&data->variance);
}

#endif
