#include "matrix/graph/run.h"

#include "base/parallel.h"
#include "matrix/graph/plan.h"
#include "matrix/ops/codec/codec.h"
#include "matrix/ops/fft/fft.h"
#include "matrix/ops/gemm/gemm.h"
#include "matrix/ops/sparse/sparse.h"

/* The front end rejects a view whose owner has been freed, as a graph's temporaries have. The graph
 * retains their memory, so it passes them as wrapped memory. */
static void detach_memory(KmMemory *memory) {
  *memory = (KmMemory){.device_id = memory->device_id, .role = KM_VIEW};
}

/* `view` is null or belongs to the node. */
static void detach_view(const KmDense *view) {
  if (view) detach_memory(&((KmDense *)view)->memory);
}

static KmStatus run_gemm(const KmGemmArgs *args) {
  for (const KmGemm *gemm = args->gemms; gemm < args->gemms + args->count; gemm++) {
    const KmEpilogue *e = gemm->epilogue ? gemm->epilogue : &(KmEpilogue){};
    const KmDense *views[] = {&gemm->dst, &gemm->a, &gemm->b,    gemm->packed_b, e->bias,
                              e->scale,   e->shift, e->residual, e->activated};
    if (gemm->input_norm) detach_view(gemm->input_norm->gain), detach_view(gemm->input_norm->bias);
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) detach_view(views[i]);
  }
  return km_run_gemm_args(args);
}

static KmStatus run_fft(KmFftArgs *args) {
  detach_view(&args->dst);
  detach_view(&args->src);
  return km_run_fft_args(args);
}

static KmStatus run_sparse_product(KmSparseProductArgs *args) {
  detach_view(&args->dst);
  detach_view(&args->b);
  return km_run_sparse_product_args(args);
}

static KmStatus run_transposed_decoding(KmOptionalCodecArgs *args) {
  detach_view(&args->matrix);
  detach_memory(&args->codes->memory);
  return km_codec_decode(&args->matrix, args->codes, KM_TRANS);
}

static KmStatus run_chain(KmNode *node, int device_id) {
  const KmStatus status = km_run_operation(&(KmOperation){node->kind, device_id, node->args});
  if (status != KM_ERR_UNSUPPORTED) return status;
  node->runs_members = true;
  for (int i = 0; i < node->member_count; i++) KM_TRY(km_run_node(node->members[i], device_id));
  return KM_OK;
}

KmStatus km_run_node(KmNode *node, int device_id) {
  switch (node->kind) {
    case KM_OPERATION_gemm: return run_gemm(node->args);
    case KM_OPERATION_chain: return run_chain(node, device_id);
    case KM_OPERATION_fft: return run_fft(node->args);
    case KM_OPERATION_sparse_product: return run_sparse_product(node->args);
    case KM_OPERATION_decode_transposed: return run_transposed_decoding(node->args);
    default: return km_run_operation(&(KmOperation){node->kind, device_id, node->args});
  }
}

typedef struct Group {
  KmNode *const *nodes;
  _Atomic KmStatus *status;
} Group;

static void run_group_range(const void *context, int64_t begin, int64_t end) {
  const Group *group = context;
  for (int64_t i = begin; i < end; i++) {
    const KmStatus status = km_run_node(group->nodes[i], KM_HOST);
    if (status != KM_OK) *group->status = status;
  }
}

/* The kinds of node that are grouped can fail only to allocate. */
static KmStatus run_group(KmNode *const *nodes, int count) {
  int64_t work = 0;
  for (int i = 0; i < count; i++) work += km_estimate_work(nodes[i]);
  _Atomic KmStatus status = KM_OK;
  km_parallel_for(count, work, run_group_range, &(Group){nodes, &status});
  return status == KM_OK ? KM_OK : KM_FAIL(status, "out of host memory for a workspace");
}

KmStatus km_run_host_list(const KmOperationList *list) {
  for (int i = 0, count; i < list->count; i += count) {
    for (count = 1; i + count < list->count && list->nodes[i + count]->branch;) count++;
    KM_TRY(count == 1 ? km_run_node(list->nodes[i], KM_HOST) : run_group(list->nodes + i, count));
  }
  return KM_OK;
}
