#include "matrix/core/gemm.h"

#include <stdlib.h>
#include <string.h>

/* Everything that one KmGemm can point to, except its offsets. */
typedef struct Clone {
  KmGemmArgs args;
  KmGemmDecomposition decomposition;
  KmEpilogue epilogue;
  KmInputNorm input_norm;
  KmDense views[6], norm_views[2];
  KmGemm gemms[]; /* followed by tap_offsets and b_offsets */
} Clone;

static void clone_view(const KmDense **view, KmDense *storage) {
  if (*view) *view = memcpy(storage, *view, sizeof *storage);
}

static void clone_offsets(const int64_t **offsets, int64_t *storage, size_t count) {
  if (*offsets) *offsets = memcpy(storage, *offsets, count * sizeof *storage);
}

KmGemmArgs *km_clone_gemm_args(const KmGemmArgs *args) {
  const size_t gemm_bytes = (size_t)args->count * sizeof(KmGemm);
  const size_t tap_count = (size_t)args->gemms->tap_count;
  Clone *clone = malloc(sizeof *clone + gemm_bytes + 2 * tap_count * sizeof(int64_t));
  if (!clone) return nullptr;
  KmGemm *gemm = memcpy(clone->gemms, args->gemms, gemm_bytes);
  clone->args = (KmGemmArgs){gemm, args->count, &clone->decomposition};
  clone->decomposition = KM_DECOMPOSE_NONE;
  if (tap_count == 0) return &clone->args;

  int64_t *offsets = (int64_t *)(gemm + args->count);
  clone_offsets(&gemm->tap_offsets, offsets, tap_count);
  clone_offsets(&gemm->b_offsets, offsets + tap_count, tap_count);
  KmEpilogue *epilogue = memcpy(&clone->epilogue, gemm->epilogue, sizeof *epilogue);
  gemm->epilogue = epilogue;
  const KmDense **views[] = {&epilogue->bias,     &epilogue->scale,     &epilogue->shift,
                             &epilogue->residual, &epilogue->activated, &gemm->packed_b};
  for (size_t i = 0; i < sizeof views / sizeof *views; i++) clone_view(views[i], &clone->views[i]);
  if (!gemm->input_norm) return &clone->args;
  gemm->input_norm = memcpy(&clone->input_norm, gemm->input_norm, sizeof clone->input_norm);
  clone_view(&clone->input_norm.gain, &clone->norm_views[0]);
  clone_view(&clone->input_norm.bias, &clone->norm_views[1]);
  return &clone->args;
}
