/* The tensors of a safetensors file: their element types, and their reading as objects. */
#ifndef KM_MATRIX_IO_FORMAT_TENSOR_H
#define KM_MATRIX_IO_FORMAT_TENSOR_H

#include "matrix/io/format/format.h"

typedef struct KmTensorType {
  const char *name; /* in a header */
  int bit_count;
  KmDtype dtype;     /* a lossless type */
  char integer_type; /* 'i' if signed, 'u' if unsigned, and 0 if not an integer */
} KmTensorType;

/* These return null if safetensors has no such type. */
const KmTensorType *km_find_tensor_type(const char *name);
const KmTensorType *km_find_tensor_type_of_dtype(KmDtype dtype);

struct KmTensor {
  const char *name;
  const KmTensorType *type;
  int rank;
  int64_t *dims;
  int64_t element_count;
  int64_t offset, bytes; /* of the elements, within `input` */
  KmInputStream *input;
  int64_t header_index;
};

/* Returns false if a dimension is negative, or if the product of the nonzero dimensions, in bits of
 * the widest type, overflows. */
bool km_count_tensor_elements(int rank, const int64_t *dims, int64_t *element_count);

/* Advances `object` to KM_STAGE_HEADER_READ, as a matrix. */
void km_object_init_tensor(KmObject *object, const KmTensor *tensor);
/* Sets the kind and the shape of an object that is a tensor. Its data stays as stored, so the kind
 * can change at any stage. */
KmStatus km_object_set_tensor_kind(KmObject *object, KmKind kind);
/* Fails unless the tensor's elements can be read as the object's kind. */
KmStatus km_check_tensor_readable(const KmObject *object);
/* Positions tensor->input at the elements. An input that is not seekable only moves forward. */
KmStatus km_seek_tensor(const KmTensor *tensor);

extern const KmFormat km_safetensors_format;

#endif
