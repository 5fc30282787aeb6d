/* NVRTC compiles the source of a chain, which needs no GPU. Without this test a formula that it
 * rejects would only disable fusion. */
#include "cudamatrix/jit/chain_kernel.h"
#include "cudamatrix/jit/image.h"
#include "matrix/core/operation.h"
#include "tests/fusion/tests.h"

static int capability, chain_count;

static KmStatus compile_chain(const KmChainArgs *args, int) {
  KmUserKernelArgs call;
  KmKernelImage *image;
  chain_count++;
  KM_TRY(km_make_chain_call(args, &call));
  return km_compile_image(call.kernel, KM_REF(km_get_kernel_variant(&call)), capability, &image);
}

KM_KERNEL(leak, (KM_INOUT(real, y), KM_VALUE(real, slope)), { y = y < 0 ? slope * y : km_exp(y); });

static void run_chain(void *user) {
  KmCuMatrix x = km_cu_matrix_row_range(user, 0, 8);
  KmCuVector sums = km_cu_matrix_row(user, 8);
  km_cu_matrix_apply_gelu(&x, &x);
  km_cu_matrix_pow(&x, &x, 1.5);
  if (x.dtype == KM_BF16) return;
  KM_CALL(leak, &x, 0.1);
  km_cu_vector_add_diag_mat2(&sums, 1, &x, x.dtype == KM_F32 ? KM_TRANS : KM_NO_TRANS, 0);
}

START_TEST(a_chain_compiles_for_a_gpu) {
  static const KmDtype dtypes[] = {KM_F32, KM_F64, KM_BF16};
  static KmBackend backend;
  backend = *km_backends[0];
  backend.chain = compile_chain;
  km_backends[0] = &backend;
  capability = _i == 1 ? 75 : 90;
  chain_count = 0;
  KmCuMatrix m = {.dtype = dtypes[_i]};
  ck_ok(km_cu_matrix_resize(&m, 9, 8, KM_SET_ZERO));
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, run_chain, &m));
  ck_assert_int_eq(chain_count, 1);
  km_graph_free(&graph);
  km_cu_matrix_free(&m);
}

void add_gpu_source_tests(TCase *tests) {
  tcase_add_loop_test(tests, a_chain_compiles_for_a_gpu, 0, 3);
}
