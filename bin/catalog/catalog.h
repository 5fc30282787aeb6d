/* Every operation on matrices and vectors, described once for the tests and the benchmark. The rows
 * are in rows/, and notation.h says how to write one. */
#ifndef KM_BIN_CATALOG_CATALOG_H
#define KM_BIN_CATALOG_CATALOG_H

#include <kmat/kmat.h>

constexpr int MAX_OPERANDS = 10;
constexpr int MAX_SCALARS = 4;
constexpr int MAX_OPERATIONS = 512;

/* The scalar arguments of one call, flags and group sizes included. */
typedef struct Setting {
  double p[MAX_SCALARS];
} Setting;

/* The nominal size of a call. Each row derives its operands' shapes from it. */
typedef struct Size {
  int64_t rows, cols;
} Size;

typedef enum Kind { KIND_MATRIX, KIND_VECTOR, KIND_ARRAY } Kind;
typedef enum Role { ROLE_READ = 1, ROLE_WRITE = 2, ROLE_UPDATE = ROLE_READ | ROLE_WRITE } Role;

/* The distribution of an operand's elements. */
typedef enum Values {
  NORMAL,      /* standard normal */
  POSITIVE,    /* uniform on [0.5, 1.5) */
  UNIT,        /* uniform on [0, 1) */
  SIGNED_UNIT, /* uniform on [-1, 1) */
  FACTORS,     /* bounded away from 0; benchmarks, which multiply repeatedly, use 1 */
  INDEXES,     /* in [0, limit); -1 is allowed too */
  OFFSETS,     /* in [-limit, limit] */
  RANGES,      /* pairs (first, end) of short ranges within [0, limit] */
  POSITIONS,   /* pairs (row, column) in a limit x limit2 matrix */
} Values;

typedef struct Operand {
  Role role;
  Kind kind;
  int64_t rows, cols; /* as stored; a vector or an array is one row */
  Values values;
  int64_t limit, limit2;
  int trans;              /* 1 + the index of the scalar that transposes it, or 0 */
  bool in_place;          /* it may alias the first operand if their shapes are equal */
  bool mixed;             /* its dtype may differ from the other operands' */
  bool f64;               /* it is always f64 */
  bool resized;           /* the call resizes it */
  bool optional;          /* it may be NULL */
  bool any_rows;          /* no other operand constrains its row count */
  bool any_cols;          /* no other operand constrains its column count */
  int64_t accessed_count; /* the number of elements accessed, or 0 for all */
  bool is_strided;        /* each accessed element is in a different row */
} Operand;

typedef enum Result { RESULT_STATUS, RESULT_REAL, RESULT_COUNT, RESULT_TRUTH } Result;

/* The operands and result type of a call with a given size and setting. */
typedef struct Plan {
  Operand operand[MAX_OPERANDS];
  bool is_invalid; /* the call must fail validation */
  int64_t labels;  /* the number of KmElements, which index the first operand */
  Result result;
  int count;
} Plan;

/* The arguments of a call. Each `operand` points to a struct of the API that is called. */
typedef struct Call {
  void *operand[MAX_OPERANDS];
  Size size;
  Setting setting;
  KmRng rng;
  const KmElement *labels;
  /* Results that come back through pointers. */
  int64_t position;
  double totals[2];
} Call;

typedef enum Api { API_HOST, API_CU } Api;

typedef struct Operation {
  const char *name;    /* the function's name without km_ or km_cu_ */
  const char *formula; /* `name`, without matrix_ or vector_ if one row describes both */
  const Setting *settings;
  int setting_count;
  Plan (*describe)(Call *call);
  /* Indexed by Api. Each returns the function's result, converted to double. */
  double (*invoke[2])(Call *call);
} Operation;

int count_catalog_operations(void);
const Operation *get_catalog_operation(int index);
/* NULL if there is no such row. */
const Operation *find_catalog_operation(const char *name);

Plan make_call_plan(const Operation *operation, Size size, Setting setting);
/* Returns the minimum bytes that a call reads and writes, given the size of a cache line. */
double compute_min_traffic(const Plan *plan, KmDtype dtype, double cache_line_bytes);
/* A call for the peer timers, with a tab before each field: the operation, its scalars and its
 * number of labels, then "KIND ROWS COLS VALUES LIMIT LIMIT2" for each operand. */
typedef struct Description {
  char text[1024];
} Description;
Description describe_call(const Operation *operation, Size size, Setting setting);
/* Fills `indexes` for an array operand. If `limit` equals their count, they are a permutation. */
void generate_indexes(const Operand *operand, KmRng *rng, int32_t *indexes);
/* Fills the plan's labels. */
void generate_labels(const Plan *plan, KmRng *rng, KmElement *labels);

#endif
