/* Access to OpenBLAS. Every call to it is single-threaded, because its threaded routines round
 * differently for each thread count. */
#ifndef KM_MATRIX_CPU_GEMM_BLAS_H
#define KM_MATRIX_CPU_GEMM_BLAS_H

#include <kmat/status.h>

/* Makes OpenBLAS map a work buffer, or returns KM_ERR_MEMORY. It must have succeeded before any
 * call above level 1, since OpenBLAS retries a failed mapping forever. */
KmStatus km_reserve_blas_buffer(void);

/* These enclose OpenBLAS calls and no other kmat code. The first waits for a free buffer, and
 * returns the argument of the second. fork() waits until no thread is between them. */
int km_begin_blas_call(void);
void km_end_blas_call(int saved_thread_count);

#endif
