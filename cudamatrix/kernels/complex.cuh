/* Access to complex elements in global memory, with one instruction each. */
#ifndef KM_CUDAMATRIX_KERNELS_COMPLEX_CUH
#define KM_CUDAMATRIX_KERNELS_COMPLEX_CUH

#include "base/divisor.h"
#include "cudamatrix/kernels/grid.cuh"
#include "matrix/core/complex.h"
#include "matrix/formulas/complex/map.h"

/* The number of elements that a thread reads before it uses any. */
constexpr int UNROLL = 4;

struct alignas(2 * sizeof(Real)) StoredComplex {
  Real re, im;
};

KM_FORMULA Real *get_complex_address(const KmComplexRows &x, int64_t r, int64_t c) {
  return static_cast<Real *>(x.data) + r * x.stride + c * x.column_stride;
}

KM_FORMULA Complex load_complex(const Real *element, int component_count = 2) {
  if (component_count == 1) return make_complex_from_real(*element);
  const StoredComplex z = *reinterpret_cast<const StoredComplex *>(element);
  return make_complex(z.re, z.im);
}

#endif
