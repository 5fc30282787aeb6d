/* Pools that track host memory. Each is created at its first use. */
#ifndef KM_CUDAMATRIX_RUNTIME_POOL_HOST_POOL_H
#define KM_CUDAMATRIX_RUNTIME_POOL_HOST_POOL_H

#include "base/error.h"
#include "cudamatrix/runtime/pool/pool.h"

/* Creates *pool unless it exists, so a call after a failure retries. */
KmStatus km_ensure_host_pool(KmPool *_Atomic *pool, const KmChunkSource *source, bool is_caching);

#endif
