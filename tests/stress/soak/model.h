/* The soak test's model: each matrix has a reference copy in an array of doubles. Values are small
 * integers, so every result is exact in f32 and f64. */
#ifndef KM_TESTS_STRESS_SOAK_MODEL_H
#define KM_TESTS_STRESS_SOAK_MODEL_H

#include <pthread.h>

#include "tests/stress/api_dispatch.h"

constexpr int MAX_DIMENSION = 340;
constexpr int SLOT_COUNT = 4;
/* Each value also indexes the arrays of SharedState. */
static const KmDtype SOAK_DTYPES[] = {KM_F32, KM_F64};
constexpr int COLS_PER_THREAD = 5;
constexpr int MAX_THREADS = 60;
/* No stored value exceeds this, so a product of any two matrices fits a float's 24 bits. */
constexpr int MAX_MAGNITUDE = 200;

/* An owner or a view, and its reference copy. */
/* NOLINTNEXTLINE(bugprone-tagged-union-member-count): dtype is not the tag of object */
typedef struct ModelMatrix {
  Object object;
  bool is_cu;
  KmDtype dtype;
  int64_t rows, cols;
  double *reference;
  int64_t reference_stride;
} ModelMatrix;

static inline double *get_reference(const ModelMatrix *p, int64_t r, int64_t c) {
  return &p->reference[r * p->reference_stride + c];
}
static inline double get_op_element(const ModelMatrix *p, KmTrans trans, int64_t r, int64_t c) {
  return trans ? *get_reference(p, c, r) : *get_reference(p, r, c);
}

#define EACH_ELEMENT(p)                   \
  for (int64_t r = 0; r < (p)->rows; r++) \
    for (int64_t c = 0; c < (p)->cols; c++)

/* The state that all threads share. The arrays are indexed by API, then by dtype. */
typedef struct SharedState {
  ModelMatrix constant[2][2];    /* MAX_DIMENSION square, and only read */
  ModelMatrix partitioned[2][2]; /* each thread writes its own COLS_PER_THREAD columns, unlocked */
  ModelMatrix handoff[2];        /* passes owners between threads, under `lock` */
  KmCuEvent handoff_event;       /* the end of the work on the Cu one */
  pthread_mutex_t lock;
  bool host_failures, pool_failures;
} SharedState;

typedef struct Worker {
  SharedState *shared_state;
  KmRng rng;
  KmCuQueue queue; /* the default one, or its own */
  ModelMatrix slot[2][SLOT_COUNT];
  Object stale[2]; /* a copy of an owner that has been freed */
  const char *step;
  int number;
  bool is_cu;   /* whether this step uses the Cu API */
  bool capped;  /* this thread has capped the pool */
  bool overlap; /* an input of this step overlaps its output */
  int64_t steps, success_count, out_of_memory_count;
  char first_failure[400]; /* the first one */
} Worker;

[[gnu::format(printf, 2, 3)]] void report_failure(Worker *w, const char *format, ...);

/* 0 to count - 1. */
int64_t draw_below(Worker *w, int64_t count);
/* 0 to `max_size`: usually small, and sometimes empty. */
int64_t draw_size(Worker *w, int64_t max_size);

/* Returns an empty owner whose reference copy has this shape and is zeroed. */
ModelMatrix make_model_matrix(bool is_cu, KmDtype dtype, int64_t rows, int64_t cols);
/* `owner` keeps its object, and takes the other fields from `reference`. */
void replace_reference(ModelMatrix *owner, ModelMatrix reference);
void free_model_matrix(ModelMatrix *owner);
/* Fills the matrix and its reference copy with the same random values. */
void fill_random(Worker *w, ModelMatrix *p);
/* Compares them, and refills them if the values have grown past MAX_MAGNITUDE. */
void verify_matrix(Worker *w, ModelMatrix *p);

ModelMatrix make_view(ModelMatrix *p, int64_t r, int64_t rows, int64_t c, int64_t cols);
ModelMatrix *draw_slot(Worker *w, bool is_cu);
/* Returns an output view, and stores the matrix that contains it in `parent`. */
ModelMatrix draw_output(Worker *w, ModelMatrix *parent);
/* Returns a view with dst's API and dtype, such that op(view) is rows x cols. It may overlap
 * dst. */
ModelMatrix draw_input(Worker *w, const ModelMatrix *dst, KmTrans trans, int64_t rows,
                       int64_t cols);

/* Allocations may fail between these two calls. The second returns whether the calls succeeded, and
 * reports any unexpected error. */
void begin_injection(Worker *w);
bool end_injection(Worker *w, KmStatus status);
#define SUCCEEDS(w, call) (begin_injection(w), end_injection(w, call))

#define ARGUMENT(matrix) as_argument(&(matrix).object)
/* Makes the call unless an earlier one in the sequence has failed. */
#define CALL_IF_OK(name, ...) \
  (status = status == KM_OK ? CALL_API(w->is_cu, name, __VA_ARGS__) : status)

#define STEP(name) {#name, run_##name}

/* Takes one random step. */
void run_storage_step(Worker *w);
void run_compute_step(Worker *w);
void run_round_trip(Worker *w, ModelMatrix dst, ModelMatrix *expected);

#endif
