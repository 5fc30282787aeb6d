/* A user kernel, compiled for one variant and one compute capability. */
#ifndef KM_CUDAMATRIX_JIT_IMAGE_H
#define KM_CUDAMATRIX_JIT_IMAGE_H

#include <cuda_runtime_api.h>

#include "cudamatrix/jit/source.h"

/* Images are never freed. */
typedef struct KmKernelImage {
  struct KmKernelImage *next;
  KmKernelVariant variant;
  int capability;
  char *code, *error_log;     /* exactly one is not null */
  bool uses_dependent_launch; /* it begins as km_begin_kernel does */
  bool is_loaded;
  KmEntryShape shapes[KM_ENTRY_COUNT];
  cudaKernel_t entries[KM_ENTRY_COUNT]; /* valid on every GPU of this capability */
} KmKernelImage;

/* Returns the image if it is ready to launch, and otherwise null. Takes no lock. */
const KmKernelImage *km_find_loaded_image(const KmKernel *kernel, const KmKernelVariant *variant,
                                          int capability);

/* Each does its work only once per image. km_load_image needs a current GPU of the image's
 * capability. */
KmStatus km_compile_image(KmKernel *kernel, const KmKernelVariant *variant, int capability,
                          KmKernelImage **image);
KmStatus km_load_image(const KmKernel *kernel, KmKernelImage *image);

#endif
