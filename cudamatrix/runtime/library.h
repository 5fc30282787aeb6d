/* One of CUDA's shared libraries, loaded at its first use. */
#ifndef KM_CUDAMATRIX_RUNTIME_LIBRARY_H
#define KM_CUDAMATRIX_RUNTIME_LIBRARY_H

#include "base/error.h"

typedef struct KmSymbol {
  const char *name;
  void *pointer; /* the address of a function pointer */
} KmSymbol;

/* For a list of functions X(name), and a struct `lib` of pointers to them. */
#define KM_LIBRARY_FIELD(name) typeof(name) *(name);
#define KM_LIBRARY_SYMBOL(name) {#name, (void *)&lib.name},

typedef struct KmLibrary {
  const char *title, *file; /* "cuBLAS", "libcublas.so" */
  int version;
  const KmSymbol *symbols; /* ends with a NULL name */
  bool is_loaded;
} KmLibrary;

/* Loads the library and sets the function pointers, unless an earlier call has succeeded. */
KmStatus km_library_load(KmLibrary *library);

#endif
