/* A chain as a generated user kernel, so that it runs in the loops of user kernels. */
#ifndef KM_CUDAMATRIX_JIT_CHAIN_KERNEL_H
#define KM_CUDAMATRIX_JIT_CHAIN_KERNEL_H

#include "matrix/core/chain.h"

/* The packs that a thread of chain_sums.cuh loads at a time. */
constexpr int KM_CHAIN_SUM_PACKS = 2;

/* Sets *call to a call of the kernel for `chain`. Chains that differ only in their shapes,
 * addresses and scalars share one kernel, which is never freed. */
KmStatus km_make_chain_call(const KmChainArgs *chain, KmUserKernelArgs *call);

#endif
