/* A chain: element-wise operations of one shape and compute dtype that a graph runs in one pass,
 * optionally followed by a reduction. Each step rounds its result to the dtype of the variable that
 * it writes, so a chain gives the same bits as its steps run separately. */
#ifndef KM_MATRIX_CORE_CHAIN_H
#define KM_MATRIX_CORE_CHAIN_H

#include "matrix/core/map.h"
#include "matrix/core/reduce.h"
#include "matrix/core/user_kernel.h"

constexpr int KM_MAX_CHAIN_STEPS = 24;
constexpr int KM_MAX_CHAIN_VARIABLES = 24;
constexpr int KM_NO_VARIABLE = -1;

/* Memory that steps access. A variable that is written is KM_DIRECT, and overlaps no other. */
typedef struct KmChainVariable {
  KmDense view;
  KmAccess access; /* KM_DIRECT, KM_PER_COL or KM_PER_ROW */
  bool is_loaded;  /* a step reads it before any writes it */
  bool is_written;
  bool is_stored; /* it is written, and its final value can be observed */
} KmChainVariable;

typedef struct KmChainStep {
  const KmMapArgs *map; /* exactly one of these two is not null */
  const KmUserKernelArgs *kernel;
  /* For a map, dst and then each input. For a kernel, each parameter, or KM_NO_VARIABLE. */
  int8_t variables[KM_MAX_PARAMETERS];
} KmChainStep;

typedef struct KmChainArgs {
  int64_t rows, cols;
  KmDtype dtype; /* the compute dtype of every variable */
  int variable_count, step_count;
  int scalar_count; /* of the maps' p and q that their formulas use */
  KmChainVariable variables[KM_MAX_CHAIN_VARIABLES];
  KmChainStep steps[KM_MAX_CHAIN_STEPS];
  /* If not null, a KM_AXIS_ROW or KM_AXIS_COLUMN whose `out` overlaps no variable. */
  const KmReduceArgs *reduction;
  int8_t reduction_inputs[2], emitted; /* variables, or KM_NO_VARIABLE */
} KmChainArgs;

/* An upper bound on the parameters of the kernel that runs the chain on a GPU. Each holds one
 * variable, or two scalars, and one holds the zero that chain.cuh needs. */
int km_count_chain_parameters(const KmChainArgs *chain);

/* Whether the formula's value names the scalar 'p' or 'q'. */
bool km_map_uses_scalar(KmMapOp op, char scalar);
const char *km_get_map_name(KmMapOp op);
const char *km_get_reduction_name(KmReduceOp op);

/* The reductions that are a sum of one term for each element. Returns the text of that term, or
 * null for any other reduction. */
const char *km_get_sum_term(KmReduceOp op);

#define KM_CHAIN_OPERATIONS(X) X(chain, KmChainArgs, KM_REAL_DTYPES)

#endif
