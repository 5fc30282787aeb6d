/* The interface between the macros of <kmat/kernel.h> and the library. Compiled programs depend on
 * these layouts. Not for direct use. */
#ifndef KMAT_DETAIL_KERNEL_TYPES_H
#define KMAT_DETAIL_KERNEL_TYPES_H

#include <kmat/types.h>

KM_BEGIN_DECLS

enum { KM_MAX_PARAMETERS = 24 };

/* Operands of the range's shape come first, then other operands. */
typedef enum KmRole {
  KM_ROLE_IN,
  KM_ROLE_OUT,
  KM_ROLE_INOUT,
  KM_ROLE_PER_ROW,
  KM_ROLE_PER_COL,
  KM_ROLE_READ,
  KM_ROLE_WRITE,
  KM_ROLE_SUM,
  KM_ROLE_VALUE,
  KM_ROLE_ROWS,
  KM_ROLE_COLS,
} KmRole;

/* KmParameter.type is a KmDtype, or this value for `real`. */
enum { KM_PARAMETER_REAL = -1 };

typedef struct KmParameter {
  KmRole role;
  int type;
  const char *name;
} KmParameter;

typedef enum KmArgumentKind {
  KM_ARGUMENT_MATRIX,
  KM_ARGUMENT_CU_MATRIX,
  KM_ARGUMENT_VECTOR,
  KM_ARGUMENT_CU_VECTOR,
  KM_ARGUMENT_ARRAY,
  KM_ARGUMENT_CU_ARRAY,
  KM_ARGUMENT_TO_DOUBLE,
  KM_ARGUMENT_TO_INTEGER,
  KM_ARGUMENT_NUMBER,
  KM_ARGUMENT_INTEGER,
} KmArgumentKind;

typedef struct KmArgument {
  KmArgumentKind kind;
  bool is_const;
  const void *pointer;
  int64_t integer;
  double real, imaginary;
} KmArgument;

/* An argument in the form that a loop reads. A number is at the start of `value`, in the
 * parameter's type. */
typedef struct KmSlot {
  void *data;
  int64_t stride;
  int64_t value[2]; /* or an operand's rows and columns */
} KmSlot;

/* How a CPU loop treats KM_AT. A probe runs the body without its stores, so the compiler keeps only
 * the index arithmetic; if it finds no index out of range, the unchecked loop is safe. */
typedef enum KmAccessMode {
  KM_ACCESS_UNCHECKED,
  KM_ACCESS_CHECKED,     /* calls `abort_tile` at the first index out of range */
  KM_ACCESS_PROBE_EXACT, /* sets *probe_result to whether an index is out of range */
  KM_ACCESS_PROBE_FAST,  /* the same, but it may give a false positive for a conditional access */
} KmAccessMode;

/* An out-of-range KM_AT(operand, row, col). */
typedef struct KmAccessFault {
  const char *operand;
  int64_t row, col, rows, cols;
} KmAccessFault;

/* The rectangle of the range that one call of a loop covers. Slots point at its first position. */
typedef struct KmTile {
  int64_t row, col, index, height, width;
  int64_t rows, cols;
  KmAccessMode access_mode;
  bool *probe_result;
  void (*abort_tile)(void *context, KmAccessFault fault); /* does not return */
  void *abort_context;
} KmTile;

typedef void (*KmKernelLoop)(const KmSlot *slots, const KmTile *tile);

/* One KM_SHARED or KM_FUNCTION, in its file's list. `order` increases through the file, and is
 * comparable with KmKernel.order. */
typedef struct KmSharedText {
  const char *text;
  int line, order;
  struct KmSharedText *next;
} KmSharedText;

typedef struct KmKernel {
  const char *name, *body, *file;
  int line, order;
  KmSharedText *const *shared;
  int count;
  const KmParameter *parameters;
  KmKernelLoop loops[2][3]; /* by the precision of `real`, then by instruction set */
  bool uses_restrict;       /* the loops require outputs that do not alias inputs */
  /* The library fills these. */
  uint32_t traits;
  struct KmKernelImage *images;
} KmKernel;

KmStatus km_kernel_run(KmKernel *kernel, const KmArgument *arguments);
KM_MUST_USE KmStatus km_kernel_compile(KmKernel *kernel);

KM_END_DECLS
#endif
