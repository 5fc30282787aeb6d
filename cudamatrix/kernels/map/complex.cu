/* The complex map. */
#include "cudamatrix/kernels/complex.cuh"
#include "cudamatrix/kernels/map/launchers.h"
#include "matrix/formulas/complex/layout.h"

namespace {

constexpr int TILE_SIDE = 32; /* of a block's tile, if an input is transposed */
static_assert(TILE_SIDE * TILE_SIDE == THREADS * UNROLL);

template <KmComplexOp Op>
struct Formula;

#define X(name, inputs_, result_, cost)                                  \
  template <>                                                            \
  struct Formula<KM_COMPLEX_##name> {                                    \
    static constexpr int input_count = inputs_;                          \
    static constexpr KmComplexResult result = result_;                   \
    KM_FORMULA Complex evaluate(Complex a, Complex b, ComplexScalar p) { \
      return complex_##name(a, b, p);                                    \
    }                                                                    \
  };
KM_COMPLEX_MAPS
#undef X

/* A thread processes the element at get_position(u) for each u < UNROLL, if it is inside the
 * output. */
template <KmComplexOp Op, typename GetPosition>
__device__ __forceinline__ void map_elements(const ComplexLayout &args, GetPosition get_position) {
  using F = Formula<Op>;
  const ComplexScalar p = make_complex_scalar(args.p), q = make_complex_scalar(args.q);
  const bool accumulates = F::result == KM_RESULT_AXPBY && !is_zero(q);
  Complex x[UNROLL][2] = {}, previous[UNROLL] = {};
  Real *dst[UNROLL];
  km_begin_kernel();
#pragma unroll
  for (int u = 0; u < UNROLL; u++) {
    const KmQuotient position = get_position(u);
    dst[u] = position.quotient < args.rows && position.remainder < args.cols
                 ? get_complex_address(args.dst, position.quotient, position.remainder)
                 : nullptr;
    if (!dst[u]) continue;
#pragma unroll
    for (int i = 0; i < F::input_count; i++) {
      x[u][i] = load_complex(get_complex_address(args.in[i], position.quotient, position.remainder),
                             args.in[i].component_count);
    }
    if (accumulates) previous[u] = load_complex(dst[u]);
  }
#pragma unroll
  for (int u = 0; u < UNROLL; u++) {
    if (!dst[u]) continue;
    Complex y = F::evaluate(x[u][0], x[u][1], p);
    if (F::result == KM_RESULT_AXPBY) y = scale_complex(p, y);
    if (accumulates) y = add_complex(y, scale_complex(q, previous[u]));
    if (F::result == KM_RESULT_REAL) {
      *dst[u] = y.re;
    } else {
      *reinterpret_cast<StoredComplex *>(dst[u]) = {y.re, y.im};
    }
  }
}

/* `width` is the row length: in tiles if the first input is transposed, and otherwise in elements.
 */
template <KmComplexOp Op>
__global__ void __launch_bounds__(THREADS)
    map_kernel(const __grid_constant__ ComplexLayout args, const KmDivisor width) {
  const int64_t first = (int64_t)blockIdx.x * (THREADS * UNROLL) + threadIdx.x;
  if (args.rows == 1) {
    map_elements<Op>(args, [&](int u) { return KmQuotient{0, first + u * THREADS}; });
    return;
  }
  /* A warp processes 4 x 8 elements of a tile at a time, which are full sectors of the input and of
   * the output. */
  const KmQuotient tile = km_divide(blockIdx.x, width);
  map_elements<Op>(args, [&](int u) {
    if (Formula<Op>::result != KM_RESULT_AXPBY || !args.is_transposed) {
      return km_divide(first + u * THREADS, width);
    }
    return KmQuotient{tile.quotient * TILE_SIDE + threadIdx.x / 8,
                      tile.remainder * TILE_SIDE + u * 8 + threadIdx.x % 8};
  });
}

}  // namespace

KmStatus REAL_NAME(km_launch_complex_map)(KmQueue *queue, const KmMapArgs *args) {
  static void (*const kernels[])(ComplexLayout, KmDivisor) = {nullptr, /* KM_COMPLEX_none */
#define X(name, ...) map_kernel<KM_COMPLEX_##name>,
                                                              KM_COMPLEX_MAPS
#undef X
  };
  ComplexLayout layout = {};
  init_complex_layout(&layout, args);
  /* A thin transpose would leave most of each tile empty. */
  layout.is_transposed = layout.is_transposed && km_min(args->rows, args->cols) >= TILE_SIDE / 2;
  const int64_t width = layout.is_transposed ? km_ceil_div(args->cols, TILE_SIDE) : args->cols;
  const int64_t block_count = layout.is_transposed
                                  ? width * km_ceil_div(args->rows, TILE_SIDE)
                                  : km_ceil_div(args->rows * args->cols, THREADS * UNROLL);
  return km_launch_kernel(queue, kernels[layout.op], block_count, THREADS, 0, layout,
                          km_make_divisor(width));
}
