/* Launches a list of operations during a capture, with one stream for each of its branches. */
#ifndef KM_CUDAMATRIX_RUNTIME_CUDA_BRANCHES_H
#define KM_CUDAMATRIX_RUNTIME_CUDA_BRANCHES_H

#include "matrix/graph/operation_list.h"

/* Branch 0 is this thread's capture queue, which afterwards follows all the other branches. */
KmStatus km_launch_branches(const KmOperationList *list);

#endif
