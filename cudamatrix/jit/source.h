/* Generates the CUDA source of a user kernel. */
#ifndef KM_CUDAMATRIX_JIT_SOURCE_H
#define KM_CUDAMATRIX_JIT_SOURCE_H

#include <stdio.h>

#include "matrix/core/user_kernel.h"

/* The properties of a call for which a kernel's code is specialised. */
typedef struct KmKernelVariant {
  uint8_t real_dtype;
  bool is_large;                     /* it uses 64-bit indexes */
  uint8_t dtypes[KM_MAX_PARAMETERS]; /* of the slots as stored; the unused ones are 0 */
} KmKernelVariant;

KmKernelVariant km_get_kernel_variant(const KmUserKernelArgs *args);

/* A kernel has two entry points. The wide one loads and stores up to 16 bytes of an operand at a
 * time. */
enum { KM_NARROW, KM_WIDE, KM_ENTRY_COUNT };

/* Each thread processes `packs` packs of `positions` positions. If `positions` is 1 for KM_WIDE,
 * that entry point does not exist. */
typedef struct KmEntryShape {
  int positions, packs;
} KmEntryShape;

KmEntryShape km_get_entry_shape(KmKernel *kernel, const KmKernelVariant *variant, int entry);

constexpr int KM_ENTRY_NAME_SIZE = 96;
void km_format_entry_name(char name[KM_ENTRY_NAME_SIZE], const KmKernel *kernel, int entry);

const char *km_get_cuda_type_name(KmDtype dtype);
/* Writes the function km_body, and the shared texts that it may use. */
void km_write_kernel_function(FILE *out, KmKernel *kernel, KmDtype real_dtype);

/* The caller frees *source. */
KmStatus km_generate_kernel_source(KmKernel *kernel, const KmKernelVariant *variant, char **source);

#endif
