/* The Cu types. They mirror KmMatrix, KmVector and KmArray field for field and function for
 * function; the host headers give the formulas. Their elements live on the device that was selected
 * when they were allocated: a GPU, where `data` is a device pointer, or the CPU. */
#ifndef KMAT_CU_TYPES_H
#define KMAT_CU_TYPES_H

#include <kmat/types.h>

typedef struct KmCuMatrix {
  void *data;
  int64_t rows, cols, stride;
  KmDtype dtype;
  KmMemory memory;
} KmCuMatrix;

typedef struct KmCuVector {
  void *data;
  int64_t dim;
  KmDtype dtype;
  KmMemory memory;
} KmCuVector;

typedef struct KmCuArray {
  void *data;
  int64_t dim;
  KmDtype dtype;
  KmMemory memory;
} KmCuArray;

#endif
