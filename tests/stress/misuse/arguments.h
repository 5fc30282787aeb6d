/* Sample arguments for any public function. */
#ifndef KM_TESTS_STRESS_MISUSE_ARGUMENTS_H
#define KM_TESTS_STRESS_MISUSE_ARGUMENTS_H

#include "tests/stress/misuse/functions.h"

/* The default size of each dimension of each operand. */
constexpr int SAMPLE_DIMENSION = 4;
constexpr int MAX_VALUES = 600;

/* The observable state of an argument. */
typedef struct Snapshot {
  void *data;
  KmDtype dtype;
  int count;
  double value[MAX_VALUES]; /* the shape, then the elements, or else bytes */
} Snapshot;

/* How an operand differs from the default sample. */
typedef struct Perturbation {
  int extra_rows, extra_cols;
  bool no_rows, no_cols, is_64_bit, complex, on_cpu;
  KmDtype half_dtype; /* if not 0, the dtype of a real matrix or vector */
  double last;        /* if not 0, the last element */
} Perturbation;

typedef struct Argument {
  const Parameter *p;
  union {
    void *pointer;
    double real[2];
    int64_t integer;
  } passed;
  union {
    Object object;
    void *handle;
    char bytes[512];
  } storage;
  bool accepted; /* by the latest call */
  Object arena;  /* owns the elements, if `storage` does not */
} Argument;

/* `number` makes each operand's values distinct. */
void make_operand(Argument *a, int number, Perturbation perturbation);
void snapshot_operand(Argument *a, Snapshot *snapshot);
void free_operand(const Parameter *p, Object *object);
/* Moves a's elements to the start of an arena with spare capacity. A sparse matrix's elements are
 * not moved. */
void move_to_arena(Argument *a);
/* Makes `a` a view of `owner`'s arena, from this element on. */
void alias_arena(Argument *a, Argument *owner, int offset);

void make_handle(Argument *a);
void free_handle(Argument *a);

void make_argument(Argument *a, const Parameter *p, int number, Perturbation perturbation);
void snapshot_argument(Argument *a, Snapshot *snapshot);
void free_argument(Argument *a);

/* The only file that samples use, in the working directory. */
#define SAMPLE_FILE "sample"
void write_sample_file(const char *text);

#endif
