/* Reading and writing sparse matrices on any device. */
#ifndef KM_MATRIX_IO_SPARSE_OBJECTS_H
#define KM_MATRIX_IO_SPARSE_OBJECTS_H

#include "matrix/ops/sparse/sparse.h"

KmStatus km_read_sparse(KmSparse *dst, KmReader *reader, KmKind kind,
                        KmDefaultDeviceFn get_default_device);
KmStatus km_load_sparse_matrix(KmSparse *dst, const char *name,
                               KmDefaultDeviceFn get_default_device);
KmStatus km_write_sparse(const KmSparse *s, KmWriter *writer, const char *key, KmKind kind);
KmStatus km_save_sparse_matrix(const KmSparse *s, const char *name);

#endif
