#include "matrix/io/format/tensor.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): each row expands to a part of an initializer */
#define X(dtype, name, bytes, dtype_class, compute, dlpack, numpy, safetensors, ...) \
  {safetensors, 8 * bytes, dtype, dtype_class == KM_CLASS_INTEGER ? 'i' : 0},
/* The first KM_DTYPE_COUNT rows are indexed by KmDtype. */
static const KmTensorType tensor_types[] = {
    KM_DTYPES(X){"BOOL", 8, KM_I32, 'u'},
    {"U8", 8, KM_I32, 'u'},
    {"I8", 8, KM_I32, 'i'},
    {"U16", 16, KM_I32, 'u'},
    {"I16", 16, KM_I32, 'i'},
    {"U32", 32, KM_I64, 'u'},
    {"U64", 64, KM_I64, 'u'},
    {"F8_E4M3", 8, KM_F32},
    {"F8_E4M3FNUZ", 8, KM_F32},
    {"F8_E5M2", 8, KM_F32},
    {"F8_E5M2FNUZ", 8, KM_F32},
    {"F8_E8M0", 8, KM_F32},
    {"F6_E2M3", 6, KM_F32},
    {"F6_E3M2", 6, KM_F32},
    {"F4", 4, KM_F32},
};
#undef X
#define X(dtype, name, bytes, dtype_class, compute, dlpack, numpy, safetensors, ...) \
  | (KmDtypeMask)(sizeof(safetensors) > 1) << (dtype)
constexpr KmDtypeMask SAFETENSORS_DTYPES = 0 KM_DTYPES(X);
#undef X
/* NOLINTEND(bugprone-macro-parentheses) */

const KmTensorType *km_find_tensor_type(const char *name) {
  for (size_t i = 0; *name && i < sizeof tensor_types / sizeof tensor_types[0]; i++) {
    if (!strcmp(name, tensor_types[i].name)) return &tensor_types[i];
  }
  return nullptr;
}

const KmTensorType *km_find_tensor_type_of_dtype(KmDtype dtype) {
  return km_dtype_is_in(dtype, SAFETENSORS_DTYPES) ? &tensor_types[dtype] : nullptr;
}

bool km_count_tensor_elements(int rank, const int64_t *dims, int64_t *element_count) {
  constexpr int MAX_BIT_COUNT = 64;
  int64_t bit_count = MAX_BIT_COUNT;
  bool is_empty = false;
  for (int i = 0; i < rank; i++) {
    is_empty |= dims[i] == 0;
    if (dims[i] < 0 || __builtin_mul_overflow(bit_count, km_max(dims[i], 1), &bit_count))
      return false;
  }
  *element_count = is_empty ? 0 : bit_count / MAX_BIT_COUNT;
  return true;
}

static bool is_tensor_kind(KmKind kind) {
  return kind == KM_KIND_MATRIX || kind == KM_KIND_VECTOR || kind == KM_KIND_INT_VECTOR;
}

static KmStatus fail_tensor_kind(KmKind kind) {
  return KM_FAIL(KM_ERR_ARGUMENT,
                 "the object is %s; expected a matrix, a vector or an integer vector for "
                 "the safetensors format",
                 km_describe_kind(kind));
}

static void set_kind_and_shape(KmObject *object, KmKind kind) {
  const KmTensor *tensor = object->tensor;
  object->kind = kind;
  object->rows = 1;
  object->cols = tensor->element_count;
  if (kind == KM_KIND_MATRIX && tensor->rank >= 2) {
    object->rows = tensor->dims[0];
    km_count_tensor_elements(tensor->rank - 1, tensor->dims + 1, &object->cols);
  }
  object->loaded = (KmObjectRegion){0, object->rows, 0, object->cols};
}

void km_object_init_tensor(KmObject *object, const KmTensor *tensor) {
  const KmTensorType *type = tensor->type;
  object->data.size = object->values.size = 0;
  *object = (KmObject){.stage = KM_STAGE_HEADER_READ,
                       .format = &km_safetensors_format,
                       .storage = {KM_FORM_SAFETENSORS, type->name, type->dtype},
                       .tensor = tensor,
                       .bytes = tensor->bytes,
                       .source_type = type->integer_type,
                       .source_bytes = type->integer_type ? type->bit_count / 8 : 0,
                       .needs_double = type->integer_type && type->bit_count >= 32,
                       .data = object->data,
                       .values = object->values};
  set_kind_and_shape(object, KM_KIND_MATRIX);
}

KmStatus km_object_set_tensor_kind(KmObject *object, KmKind kind) {
  if (!is_tensor_kind(kind)) return fail_tensor_kind(kind);
  set_kind_and_shape(object, kind);
  return KM_OK;
}

KmStatus km_check_tensor_readable(const KmObject *object) {
  const KmTensorType *type = object->tensor->type;
  if (type->integer_type) return KM_OK;
  if (object->kind == KM_KIND_INT_VECTOR) {
    return KM_FAIL(KM_ERR_DTYPE, "the tensor has dtype %s; expected an integer type for an array",
                   type->name);
  }
  if (type == km_find_tensor_type_of_dtype(type->dtype)) return KM_OK;
  return KM_FAIL(KM_ERR_DTYPE, "the tensor has dtype %s; expected real numbers of 16 bits or more",
                 type->name);
}

KmStatus km_seek_tensor(const KmTensor *tensor) {
  KmInputStream *in = tensor->input;
  return in->seekable ? km_input_seek(in, tensor->offset)
                      : km_input_skip(in, tensor->offset - km_input_tell(in));
}

static KmStatus read_tensor_data(KmObject *object, KmInputStream *in) {
  KM_TRY(km_seek_tensor(object->tensor));
  return km_input_append(in, &object->data, object->bytes);
}

static KmStatus check_tensor_item(const KmItem *item) {
  return is_tensor_kind(item->kind) ? KM_OK : fail_tensor_kind(item->kind);
}

const KmFormat km_safetensors_format = {.form = KM_FORM_SAFETENSORS,
                                        .name = "the safetensors format",
                                        .dtypes = SAFETENSORS_DTYPES,
                                        .read_data = read_tensor_data,
                                        .check_item = check_tensor_item};
