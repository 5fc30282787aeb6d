#include "matrix/cpu/gemm/blas_product.h"

#include <math.h>
#include <string.h>

#include "base/thread_pool.h"
#include "matrix/cpu/gemm/blas.h"

#include "matrix/core/allocation.h"

static enum CBLAS_TRANSPOSE get_blas_trans(KmTrans trans) {
  return trans == KM_CONJ_TRANS ? CblasConjTrans : trans ? CblasTrans : CblasNoTrans;
}

/* alpha and beta point to scalars of dst's dtype. */
KM_INLINE void call_complex_blas(const KmGemm *gemm, typeof(cblas_cgemv) *run_gemv,
                                 typeof(cblas_cgemm) *run_gemm, const void *alpha,
                                 const void *beta) {
  const KmDense *dst = &gemm->dst, *a = &gemm->a, *b = &gemm->b;
  const enum CBLAS_TRANSPOSE trans_a = get_blas_trans(gemm->trans_a);
  const int lda = (int)km_get_leading_dimension(a);
  if (dst->cols == 1 && !gemm->trans_b && km_is_packed(dst) && km_is_packed(b)) {
    /* GEMV multiplies by beta, and whether 0 then clears a NaN depends on OpenBLAS's version. */
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): dst is not empty */
    if (gemm->beta == 0 && gemm->beta_imag == 0) memset(dst->data, 0, km_get_span_bytes(dst));
    run_gemv(CblasRowMajor, trans_a, (int)a->rows, (int)a->cols, alpha, a->data, lda, b->data, 1,
             beta, dst->data, 1);
  } else {
    run_gemm(CblasRowMajor, trans_a, get_blas_trans(gemm->trans_b), (int)dst->rows, (int)dst->cols,
             (int)km_get_gemm_k(gemm), alpha, a->data, lda, b->data,
             (int)km_get_leading_dimension(b), beta, dst->data, (int)km_get_leading_dimension(dst));
  }
}

static void call_blas(const KmGemm *gemm, enum CBLAS_UPLO triangle) {
  const int saved_thread_count = km_begin_blas_call();
  const int m = (int)gemm->dst.rows, n = (int)gemm->dst.cols, k = (int)km_get_gemm_k(gemm);
  const int lda = (int)km_get_leading_dimension(&gemm->a),
            ldb = (int)km_get_leading_dimension(&gemm->b);
  const int ldc = (int)km_get_leading_dimension(&gemm->dst);
  const enum CBLAS_TRANSPOSE ta = get_blas_trans(gemm->trans_a), tb = get_blas_trans(gemm->trans_b);
  const void *a = gemm->a.data, *b = gemm->b.data;
  void *c = gemm->dst.data;
  const double alpha = gemm->alpha, beta = gemm->beta;
  switch (gemm->dst.dtype) {
    case KM_F32:
      if (gemm->lower) {
        cblas_ssyrk(CblasRowMajor, triangle, ta, n, k, (float)alpha, a, lda, (float)beta, c, ldc);
      } else {
        cblas_sgemm(CblasRowMajor, ta, tb, m, n, k, (float)alpha, a, lda, b, ldb, (float)beta, c,
                    ldc);
      }
      break;
    case KM_F64:
      if (gemm->lower) {
        cblas_dsyrk(CblasRowMajor, triangle, ta, n, k, alpha, a, lda, beta, c, ldc);
      } else {
        cblas_dgemm(CblasRowMajor, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
      }
      break;
    case KM_C64:
      call_complex_blas(gemm, cblas_cgemv, cblas_cgemm,
                        (float[]){(float)alpha, (float)gemm->alpha_imag},
                        (float[]){(float)beta, (float)gemm->beta_imag});
      break;
    case KM_C128:
      call_complex_blas(gemm, cblas_zgemv, cblas_zgemm, (double[]){alpha, gemm->alpha_imag},
                        (double[]){beta, gemm->beta_imag});
      break;
    default: __builtin_unreachable(); /* excluded by KM_ACCEPTED_DTYPES(gemm) */
  }
  km_end_blas_call(saved_thread_count);
}

/* One dimension of the product, divided into `count` nearly equal ranges. */
typedef struct Axis {
  int64_t size, count;
} Axis;

static int64_t get_tile_size(Axis axis) { return axis.size / axis.count; }

static int64_t get_tile_start(Axis axis, int64_t index) {
  if (index == axis.count) return axis.size;
  return axis.size * index / axis.count / KM_TILE_ALIGNMENT * KM_TILE_ALIGNMENT;
}

typedef struct Tiling {
  const KmGemm *gemm;
  enum CBLAS_UPLO triangle;
  Axis m, n, k;
  KmDense partial_sums; /* a matrix of dst's shape for each range of k but the first */
} Tiling;

/* A triangle's diagonal tiles cost half as much as the others, so a task takes two of them. */
static int64_t count_tasks_per_k_range(const Tiling *tiling) {
  const int64_t tile_count = tiling->m.count * tiling->n.count;
  return tiling->gemm->lower ? km_ceil_div(tile_count, 2) : tile_count;
}

static int64_t count_tasks(const Tiling *tiling) {
  return count_tasks_per_k_range(tiling) * tiling->k.count;
}

/* Whether an m x n x k tile is too little work to divide between two tasks. */
static bool is_too_small_to_split(int64_t m, int64_t n, int64_t k, KmDtype dtype) {
  constexpr double MIN_COST_TO_SPLIT = 1 << 21;
  constexpr int PACKING_COST = 8; /* of one element, in multiplications */
  const double cost = (double)(m + PACKING_COST) * (double)(n + PACKING_COST) * (double)k;
  return cost < (km_is_complex(dtype) ? MIN_COST_TO_SPLIT / 4 : MIN_COST_TO_SPLIT);
}

/* Halves the tiles along one axis, or returns false if they are final. Each BLAS call packs its
 * operands again, so smaller tiles give more parallelism but more total work. */
static bool split_tiles(Tiling *tiling) {
  constexpr int TARGET_TASK_COUNT = 16;
  constexpr int MAX_TILE_SIZE = 1536;
  constexpr int MIN_K_TO_SPLIT = 512;
  constexpr int MAX_MEMORY_BOUND_SIZE = 16;
  const KmGemm *gemm = tiling->gemm;
  const int64_t m = get_tile_size(tiling->m), n = get_tile_size(tiling->n);
  const int64_t k = get_tile_size(tiling->k), size = km_max(m, n), task_count = count_tasks(tiling);
  if (is_too_small_to_split(m, n, k, gemm->dst.dtype)) return false;
  if (task_count >= TARGET_TASK_COUNT && size <= MAX_TILE_SIZE) return false;

  /* A memory-bound product is split between the rows of its larger operand, to keep reads long. */
  const bool is_memory_bound = km_min(m, n) <= MAX_MEMORY_BOUND_SIZE;
  const bool is_k_row_index = m >= n ? gemm->trans_a != KM_NO_TRANS : gemm->trans_b == KM_NO_TRANS;
  const int min_size = task_count < 2 || is_memory_bound ? 64 : task_count < 4 ? 256 : 384;
  const bool is_k_preferred = is_memory_bound ? is_k_row_index : k >= (gemm->lower ? 1 : 2) * size;
  if (task_count < TARGET_TASK_COUNT && k >= MIN_K_TO_SPLIT &&
      (is_k_preferred || size < min_size)) {
    tiling->k.count *= 2;
    return true;
  }
  if (size < min_size) return false;
  if (gemm->lower || m >= n) tiling->m.count *= 2;
  if (gemm->lower || m < n) tiling->n.count *= 2;
  return true;
}

static void run_tile(const Tiling *tiling, int64_t row_index, int64_t col_index, int64_t k_index) {
  const int64_t row = get_tile_start(tiling->m, row_index);
  const int64_t col = get_tile_start(tiling->n, col_index);
  const int64_t k = get_tile_start(tiling->k, k_index);
  const int64_t row_count = get_tile_start(tiling->m, row_index + 1) - row;
  const int64_t col_count = get_tile_start(tiling->n, col_index + 1) - col;
  KmGemm tile = km_slice_gemm(tiling->gemm, row, row_count, col, col_count, k,
                              get_tile_start(tiling->k, k_index + 1) - k);
  if (k_index > 0) {
    tile.dst = km_make_submatrix(&tiling->partial_sums, (k_index - 1) * tiling->m.size + row,
                                 row_count, col, col_count);
    tile.beta = tile.beta_imag = 0;
  }
  call_blas(&tile, tiling->triangle);
}

static void run_triangle_task(const Tiling *tiling, int64_t task, int64_t k_index) {
  const int64_t order = tiling->m.count, off_diagonal_count = order * (order - 1) / 2;
  if (task >= off_diagonal_count) {
    const int64_t first = 2 * (task - off_diagonal_count);
    for (int64_t i = first; i < km_min(first + 2, order); i++) run_tile(tiling, i, i, k_index);
    return;
  }
  /* Inverts task = row * (row - 1) / 2 + col, for col < row. */
  const int64_t row = (int64_t)((1 + sqrt(8 * (double)task + 1)) / 2);
  const int64_t col = task - row * (row - 1) / 2;
  const bool is_lower = tiling->triangle == CblasLower;
  run_tile(tiling, is_lower ? row : col, is_lower ? col : row, k_index);
}

static void run_tasks(const void *context, int64_t begin, int64_t end) {
  const Tiling *tiling = context;
  const int64_t tasks_per_k_range = count_tasks_per_k_range(tiling);
  for (int64_t i = begin; i < end; i++) {
    const int64_t task = i % tasks_per_k_range, k_index = i / tasks_per_k_range;
    if (tiling->gemm->lower) {
      run_triangle_task(tiling, task, k_index);
    } else {
      run_tile(tiling, task / tiling->n.count, task % tiling->n.count, k_index);
    }
  }
}

static void add_elements(void *dst, const void *src, int64_t count, KmDtype dtype) {
  if (dtype == KM_F32) {
    for (int64_t i = 0; i < count; i++) ((float *)dst)[i] += ((const float *)src)[i];
  } else if (dtype == KM_F64) {
    for (int64_t i = 0; i < count; i++) ((double *)dst)[i] += ((const double *)src)[i];
  }
}

static void add_partial_sums(const void *context, int64_t begin, int64_t end) {
  const Tiling *tiling = context;
  const KmGemm *gemm = tiling->gemm;
  const KmDense dst = km_make_real_view(&gemm->dst),
                sums = km_make_real_view(&tiling->partial_sums);
  for (int64_t row = begin; row < end; row++) {
    const int64_t first = gemm->lower && tiling->triangle == CblasUpper ? row : 0;
    const int64_t last = gemm->lower && tiling->triangle == CblasLower ? row + 1 : dst.cols;
    for (int64_t i = row; i < sums.rows; i += dst.rows) {
      add_elements(km_get_element_address(&dst, row, first),
                   km_get_element_address(&sums, i, first), last - first, dst.dtype);
    }
  }
}

/* Not inlined, so that a small product does not pay for its stack frame. */
[[gnu::noinline]] static KmStatus run_tiles(const KmGemm *gemm, enum CBLAS_UPLO triangle) {
  const KmDense *dst = &gemm->dst;
  Tiling tiling = {gemm, triangle, {dst->rows, 1}, {dst->cols, 1}, {km_get_gemm_k(gemm), 1}};
  while (split_tiles(&tiling)) continue;
  const int64_t task_count = count_tasks(&tiling), partial_rows = (tiling.k.count - 1) * dst->rows;
  if (task_count == 1) {
    call_blas(gemm, triangle);
    return KM_OK;
  }
  if (partial_rows > 0) {
    KM_TRY(km_allocate_dense(&tiling.partial_sums, partial_rows, dst->cols, dst->dtype, KM_HOST));
  }
  km_run_parallel_tasks(task_count, run_tasks, &tiling);
  if (partial_rows > 0) {
    km_parallel_for(dst->rows, partial_rows * dst->cols, add_partial_sums, &tiling);
    km_free_dense(&tiling.partial_sums);
  }
  return KM_OK;
}

KmStatus km_run_blas_gemm(const KmGemm *gemm, enum CBLAS_UPLO triangle) {
  KM_TRY(km_reserve_blas_buffer());
  const KmDense *dst = &gemm->dst;
  if (!is_too_small_to_split(dst->rows, dst->cols, km_get_gemm_k(gemm), dst->dtype))
    return run_tiles(gemm, triangle);
  call_blas(gemm, triangle);
  return KM_OK;
}
