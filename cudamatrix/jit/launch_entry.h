/* Launches a compiled user kernel. */
#ifndef KM_CUDAMATRIX_JIT_LAUNCH_ENTRY_H
#define KM_CUDAMATRIX_JIT_LAUNCH_ENTRY_H

#include "cudamatrix/jit/image.h"
#include "cudamatrix/jit/launch.h"
#include "cudamatrix/runtime/queue.h"

/* Whether every pack of `positions` elements is complete and aligned, in a traversal of height x
 * width. */
bool km_can_use_packs(const KmUserKernelArgs *args, int64_t height, int64_t width, int positions);
KmStatus km_launch_entry(const KmQueue *queue, const KmKernelImage *image, int entry,
                         int64_t blocks, const KmUserLaunch *launch, const KmSlot *slots);
KmStatus km_gpu_run_user_kernel(KmQueue *queue, const KmUserKernelArgs *args);

#endif
