#include <string.h>

#include "matrix/cpu/backend.h"

KmStatus km_cpu_run_transfer(const KmTransferArgs *args) {
  const size_t row_bytes = (size_t)args->src.cols * km_dtype_size(args->src.dtype);
  for (int64_t r = 0; r < args->src.rows; r++) {
    memcpy(km_get_element_address(&args->dst, r, 0), km_get_element_address(&args->src, r, 0),
           row_bytes);
  }
  return KM_OK;
}
