/* The selection of tiles for the Hopper kernel. */
#ifndef KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_PLAN_H
#define KM_CUDAMATRIX_KERNELS_GEMM_HOPPER_PLAN_H

#include "cudamatrix/kernels/gemm/hopper/args.h"

/* Sets args->plan and the fields that depend on it, from tile_rows to group_cols. */
void km_hopper_make_plan(KmHopperArgs *args, const KmQueue *queue);

#endif
