/* Writes a safetensors file. Its header precedes the data but is complete only at the commit, so
 * the elements are spooled to a temporary file until then. */
#ifndef KM_MATRIX_IO_TENSOR_WRITER_H
#define KM_MATRIX_IO_TENSOR_WRITER_H

#include "matrix/io/format/tensor.h"

/* A zeroed struct is closed. */
typedef struct KmTensorWriter {
  KmOutput spool;
  struct json_t *header;
  KmBuffer records; /* one for each tensor, in the order of writing */
} KmTensorWriter;

/* `destination` is open. */
KmStatus km_tensor_writer_open(KmTensorWriter *writer, const KmOutput *destination);
/* Adds a tensor to the header, unless it fails. The caller then writes the elements to
 * writer->spool. Uses the name, the type, the shape and the byte count of `tensor`. */
KmStatus km_tensor_writer_add(KmTensorWriter *writer, const KmTensor *tensor);
/* Adds a matrix, a vector or an array, and spools its elements. */
KmStatus km_tensor_writer_add_item(KmTensorWriter *writer, const char *name, const KmItem *item);
KmStatus km_tensor_writer_set_shape(KmTensorWriter *writer, const char *name, int rank,
                                    const int64_t *dims);
KmStatus km_tensor_writer_set_metadata(KmTensorWriter *writer, const char *name, const char *value);
/* Writes the header and the elements to `destination`. */
KmStatus km_tensor_writer_finish(KmTensorWriter *writer, KmOutput *destination);
void km_tensor_writer_free(KmTensorWriter *writer);

#endif
