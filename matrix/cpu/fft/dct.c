/* The DCT matrix on the CPU. */
#include <math.h>

#include "base/parallel.h"
#include "matrix/core/allocation.h"
#include "matrix/cpu/backend.h"

/* Tabulates one period of cos(pi i / (2 size)) from its first quarter. */
static void fill_cosines(double *table, int64_t size) {
  for (int64_t i = 0; i < size; i++) {
    const double cosine = sin(M_PI_2 * (double)(size - i) / (double)size);
    table[i] = table[i ? 4 * size - i : 0] = cosine;
    table[2 * size - i] = table[2 * size + i] = -cosine;
  }
  table[size] = table[3 * size] = 0;
}

typedef struct DctContext {
  const KmDense *dst;
  const double *cosines;
} DctContext;

static void fill_dct_rows(const void *context, int64_t begin, int64_t end) {
  const DctContext *args = context;
  const KmDtype dtype = args->dst->dtype;
  const int64_t size = args->dst->cols, period = 4 * size;
  for (int64_t k = begin; k < end; k++) {
    void *row = km_get_element_address(args->dst, k, 0);
    const double scale = sqrt((k ? 2.0 : 1.0) / (double)size);
    const int64_t increment = 2 * k % period;
    for (int64_t n = 0, phase = k % period; n < size; n++) {
      const double value = scale * args->cosines[phase];
      switch (dtype) {
        case KM_F32: ((float *)row)[n] = (float)value; break;
        case KM_F64: ((double *)row)[n] = value; break;
        default: __builtin_unreachable(); /* the operation accepts only compute dtypes */
      }
      phase += phase < period - increment ? increment : increment - period;
    }
  }
}

KmStatus km_cpu_run_dct_matrix(const KmDctMatrixArgs *args) {
  const KmDense *dst = &args->dst;
  KmDense table;
  KM_TRY(km_allocate_dense(&table, 1, 4 * dst->cols, KM_F64, KM_HOST));
  fill_cosines(table.data, dst->cols);
  km_parallel_for(dst->rows, 4 * dst->rows * dst->cols, fill_dct_rows,
                  &(DctContext){dst, table.data});
  km_free_dense(&table);
  return KM_OK;
}
