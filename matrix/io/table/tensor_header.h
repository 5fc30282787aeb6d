/* Parses and validates the header of a safetensors file: a 64-bit length and a JSON object. */
#ifndef KM_MATRIX_IO_TABLE_TENSOR_HEADER_H
#define KM_MATRIX_IO_TABLE_TENSOR_HEADER_H

#include <jansson.h>

#include "matrix/io/format/tensor.h"

/* The format's own limit, which kmat also applies to the index of a sharded checkpoint. */
constexpr int KM_MAX_JSON_BYTES = 100'000'000;
#define KM_METADATA_KEY "__metadata__"

/* A zeroed struct is empty. */
typedef struct KmTensorHeader {
  json_t *json;      /* owns the names */
  KmTensor *tensors; /* in the order of their offsets */
  int64_t tensor_count;
  int64_t end_offset; /* of the file */
} KmTensorHeader;

/* Reads the header at the current position. Free `header` after a failure too. */
KmStatus km_read_tensor_header(KmTensorHeader *header, KmInputStream *in);
void km_free_tensor_header(KmTensorHeader *header);

/* Reads a JSON object of `byte_count` bytes. `role` names it in messages. */
KmStatus km_read_json_object(KmInputStream *in, uint64_t byte_count, const char *role,
                             json_t **json);
/* If `status` is an error, adds the tensor's name to its message. Returns `status`. */
KmStatus km_add_tensor_context(const char *name, KmStatus status);

#endif
