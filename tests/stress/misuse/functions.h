/* Every public function, as its header declares it and annotations.c describes it. */
#ifndef KM_TESTS_STRESS_MISUSE_FUNCTIONS_H
#define KM_TESTS_STRESS_MISUSE_FUNCTIONS_H

#include <ffi.h>

#include "tests/stress/api_dispatch.h"

constexpr int MAX_PARAMETERS = 14;
constexpr int NAME_SIZE = 80;

typedef enum ParameterKind {
  /* Operands, which have a shape and a device. */
  MATRIX,
  VECTOR,
  ARRAY,
  SYMMETRIC,
  TRIANGULAR,
  SPARSE,
  COMPRESSED,
  /* Other pointers. */
  HANDLE,     /* to something that handles.c makes */
  RAW_MEMORY, /* to memory that may be zeroed */
  TEXT,
  /* Values. */
  REAL,
  INTEGER,
  BOOLEAN,
  ENUMERATION, /* an enumeration */
  OTHER,       /* only as a result */
} ParameterKind;

typedef struct Parameter {
  char type[NAME_SIZE]; /* without const, spaces or "Cu" */
  char name[NAME_SIZE];
  ParameterKind kind;
  ffi_type *ffi_representation;
  bool constant, is_cu;
  char value[NAME_SIZE], flags[8]; /* from annotations.c */
} Parameter;

typedef struct Function {
  char name[NAME_SIZE];
  Parameter result, parameter[MAX_PARAMETERS];
  int count;
} Function;

static inline bool is_operand(const Parameter *p) { return p->kind <= COMPRESSED; }
static inline bool has_flag(const Parameter *p, char flag) { return strchr(p->flags, flag); }
/* The name, less km_ or km_cu_. */
static inline const char *get_base_name(const Function *f) {
  return f->name + (strncmp(f->name, "km_cu_", 6) == 0 ? 6 : 3);
}

/* Reads the preprocessed headers. The caller frees the list. */
Function *read_functions(const char *path, int *count);
void apply_annotations(Function *functions, int count);
/* Appends `text` to the sample value of each parameter whose kind is in [first, last], and returns
 * whether there was one. Scalars with a value of their own keep it. */
bool append_to_samples(Function *f, ParameterKind first, ParameterKind last, char text);

#endif
