#include "base/inline.h"
#include "cudamatrix/kernels/gemm/batch_addresses.h"
#include "cudamatrix/kernels/launch.cuh"

namespace {

constexpr int ITEMS_PER_LAUNCH = 160; /* fills the 4 KiB that a kernel's arguments may take */

struct Addresses {
  void *operands[3][ITEMS_PER_LAUNCH];
};

__global__ void write_addresses(void **table, int count, const __grid_constant__ Addresses chunk) {
  km_begin_kernel();
  table[blockIdx.x * count + threadIdx.x] = chunk.operands[blockIdx.x][threadIdx.x];
}

int64_t get_distance(const KmDense &from, const KmDense &to) {
  return ((intptr_t)to.data - (intptr_t)from.data) / (int64_t)km_dtype_size(from.dtype);
}

KmBatchStrides get_strides_to_next(const KmGemm *gemms) {
  return {get_distance(gemms[0].dst, gemms[1].dst), get_distance(gemms[0].a, gemms[1].a),
          get_distance(gemms[0].b, gemms[1].b)};
}

}  // namespace

bool km_find_batch_strides(const KmGemm *gemms, int64_t count, KmBatchStrides *strides) {
  *strides = get_strides_to_next(gemms);
  for (int64_t i = 1; i + 1 < count; i++) {
    const KmBatchStrides next = get_strides_to_next(gemms + i);
    if (next.dst != strides->dst || next.a != strides->a || next.b != strides->b) return false;
  }
  return (strides->dst | strides->a | strides->b) >= 0;
}

KmStatus km_write_batch_addresses(KmQueue *queue, void **table, const KmGemm *gemms, int count) {
  for (int first = 0; first < count; first += ITEMS_PER_LAUNCH) {
    const int n = (int)km_min(ITEMS_PER_LAUNCH, count - first);
    Addresses chunk = {};
    for (int i = 0; i < n; i++) {
      chunk.operands[0][i] = gemms[first + i].dst.data;
      chunk.operands[1][i] = gemms[first + i].a.data;
      chunk.operands[2][i] = gemms[first + i].b.data;
    }
    KM_TRY(km_launch_kernel(queue, write_addresses, 3, n, 0, table + first, count, chunk));
  }
  return KM_OK;
}
