/* The CTC loss on the CPU. Each thread processes whole utterances, with the labels in SIMD lanes.
 */
#include "matrix/formulas/ctc.h"

#include <kmat/runtime.h>
#include <stdatomic.h>

#include "matrix/core/scratch.h"
#include "matrix/cpu/variants.h"
#include "matrix/formulas/lanes.h"
#include "matrix/formulas/rows.h"

/* One thread's view of an utterance. A row of probabilities is `pitch` mantissas and then `pitch`
 * exponents. Label j has position j + 1, between two labels whose emissions are zero. */
typedef struct Utterance {
  const KmCtcArgs *args;
  int64_t first_row, frame_count, label_count;
  int64_t position_count, pitch; /* multiples of LANES; the pitch leaves a margin */
  const int32_t *labels;
  Real *emissions; /* a row for each frame; the blank's is at position position_count */
  Real *forward;   /* a row for each frame, after one for the initial states */
  Real *backward;  /* two rows, which alternate */
  Real *blanks;    /* one row */
  Real *is_repeat; /* 1 where a label equals the one at the previous position */
  Real *occupancies;
  Real *columns; /* an element for each column of the logits */
} Utterance;

static int64_t count_positions(int64_t label_count) { return km_round_up(label_count + 2, LANES); }

static int64_t get_workspace_size(const KmCtcArgs *args) {
  const int64_t pitch = count_positions(args->label_segments.max_length) + LANES;
  return km_round_up(LANES + (4 * args->logit_segments.max_length + 10) * pitch + args->logits.cols,
                     16);
}

static Utterance make_utterance(const KmCtcArgs *args, int64_t index, Real *workspace) {
  const KmSegment frames = km_get_segment(&args->logit_segments, index),
                  labels = km_get_segment(&args->label_segments, index);
  Utterance u = {args, frames.start, frames.length, labels.length, count_positions(labels.length)};
  u.pitch = u.position_count + LANES;
  u.labels = labels.length ? (const int32_t *)args->labels.data + labels.start : nullptr;
  u.emissions = workspace;
  u.forward = u.emissions + 2 * u.pitch * u.frame_count + LANES;
  u.backward = u.forward + 2 * u.pitch * (u.frame_count + 1);
  u.blanks = u.backward + 4 * u.pitch;
  u.is_repeat = u.blanks + 2 * u.pitch;
  u.occupancies = u.is_repeat + u.pitch;
  u.columns = u.occupancies + u.pitch;
  memset(u.is_repeat, 0, u.pitch * sizeof(Real));
  for (int64_t j = 1; j < u.label_count; j++) u.is_repeat[j + 1] = u.labels[j] == u.labels[j - 1];
  return u;
}

KM_INLINE Probability load_probability(const Real *row, int64_t pitch, int64_t position) {
  return make_probability(row[position], row[pitch + position]);
}

KM_INLINE void store_probability(Real *row, int64_t pitch, int64_t position, Probability p) {
  row[position] = p.mantissa;
  row[pitch + position] = p.exponent;
}

static Real find_max(const Real *x, int64_t count) {
  Real max_value = -REAL_INF;
  int64_t i = 0;
  Lanes even = lanes_broadcast(max_value), odd = even;
  for (; i + 2 * LANES <= count; i += 2 * LANES) {
    const Lanes a = lanes_load(x + i, LANES), b = lanes_load(x + i + LANES, LANES);
    even = lanes_select(a > even, a, even);
    odd = lanes_select(b > odd, b, odd);
  }
  even = lanes_select(odd > even, odd, even);
  for (int l = 0; l < LANES; l++) max_value = even[l] > max_value ? even[l] : max_value;
  for (; i < count; i++) max_value = x[i] > max_value ? x[i] : max_value;
  return max_value;
}

/* Sets dst = exp(src - max_value), and returns its sum. */
static double compute_exponentials(Real *dst, const Real *src, int64_t count, Real max_value) {
  constexpr int CHUNK_SIZE = 512;
  double sum = 0;
  for (int64_t begin = 0; begin < count; begin += CHUNK_SIZE) {
    const int64_t end = km_min(begin + CHUNK_SIZE, count);
    Real chunk_sum = 0;
#pragma omp simd reduction(+ : chunk_sum)
    for (int64_t c = begin; c < end; c++) {
      const Real term = real_exp_nonpositive(src[c] - max_value);
      dst[c] = term;
      chunk_sum += term;
    }
    sum += chunk_sum;
  }
  return sum;
}

/* Sets a frame's emissions, and its row of the derivative to the scaled softmax. Returns false if
 * there is no softmax. */
static bool compute_emissions(const Utterance *u, int64_t t, Real deriv_scale) {
  const KmDense *logits = &u->args->logits, *deriv = &u->args->logits_deriv;
  const int64_t row = u->first_row + t, cols = logits->cols, pitch = u->pitch;
  const bool converts = logits->dtype != REAL_DTYPE;
  if (converts)
    km_load_elements(u->columns, logits->data, logits->dtype, row * logits->stride, cols);
  const Real *x = converts ? u->columns : get_row(logits, row);
  Real *emissions = u->emissions + 2 * pitch * t;
  for (int64_t j = 0; j < u->label_count; j++) emissions[j + 1] = x[u->labels[j]];
  for (int64_t i = u->label_count + 1; i < pitch; i++) emissions[i] = -REAL_INF;
  emissions[0] = -REAL_INF;
  emissions[u->position_count] = x[u->args->options.blank];
  const Real max_value = find_max(x, cols);
  const double sum = compute_exponentials(u->columns, x, cols, max_value);
  if (!(sum >= 1)) return false;
  const Real log_sum = (Real)log(sum), factor = (Real)(deriv_scale / sum);
#pragma omp simd
  for (int64_t i = 0; i < pitch; i++) {
    store_probability(emissions, pitch, i,
                      convert_log_probability((emissions[i] - max_value) - log_sum));
  }
  if (!deriv->data) return true;
  Real *scaled = converts ? u->columns : get_row(deriv, row);
#pragma omp simd
  for (int64_t c = 0; c < cols; c++) scaled[c] = u->columns[c] * factor;
  if (converts) km_store_elements(deriv->data, deriv->dtype, row * deriv->stride, scaled, cols);
  return true;
}

/* Sets the initial states of a pass, in which only the blank at `position` is possible. */
static void start_pass(const Utterance *u, Real *labels, int64_t position) {
  for (int64_t i = 0; i < u->position_count; i++) {
    store_probability(labels, u->pitch, i, make_zero_or_one(false));
    store_probability(u->blanks, u->pitch, i, make_zero_or_one(i == position));
  }
}

/* `direction` is 1 in the forward pass, and -1 in the backward pass. */
static void advance_states(const Utterance *u, int64_t t, int direction, Real *next, Real *labels) {
  const int64_t pitch = u->pitch, position_count = u->position_count;
  const Real *emissions = u->emissions + 2 * pitch * t, *is_repeat = u->is_repeat + (direction < 0);
  const Probability blank_emission = load_probability(emissions, pitch, position_count);
  Real *blanks = u->blanks;
  store_probability(labels, pitch, direction > 0 ? -1 : position_count, make_zero_or_one(false));
#pragma omp simd
  for (int64_t i = 0; i < position_count; i++) {
    const Probability label_emission = load_probability(emissions, pitch, i);
    const StatePair pair = advance_state_pair(
        (StatePair){load_probability(blanks, pitch, i), load_probability(labels, pitch, i)},
        load_probability(labels, pitch, i - direction), is_repeat[i] != 0, blank_emission,
        label_emission);
    store_probability(blanks, pitch, i, pair.blank);
    store_probability(next, pitch, i, pair.label);
  }
}

/* Returns the total probability. */
static Probability run_forward_pass(const Utterance *u) {
  Real *labels = u->forward;
  start_pass(u, labels, 1);
  for (int64_t t = 0; t < u->frame_count; t++, labels += 2 * u->pitch)
    advance_states(u, t, 1, labels + 2 * u->pitch, labels);
  return add_probabilities(load_probability(u->blanks, u->pitch, u->label_count + 1),
                           load_probability(labels, u->pitch, u->label_count));
}

/* Replaces the derivative in the columns of the labels and the blank. */
static void subtract_occupancies(const Utterance *u, int64_t t, const Real *backward,
                                 const CtcResult *result) {
  const int64_t pitch = u->pitch;
  const Real *emissions = u->emissions + 2 * pitch * t, *forward = u->forward + 2 * pitch * (t + 1);
  const Probability total = result->total;
  Real label_occupancy = 0, *occupancies = u->occupancies, *columns = u->columns;
#pragma omp simd reduction(+ : label_occupancy)
  for (int64_t i = 0; i < u->position_count; i++) {
    const Real occupancy =
        compute_occupancy(load_probability(forward, pitch, i), load_probability(backward, pitch, i),
                          load_probability(emissions, pitch, i), total);
    occupancies[i] = occupancy;
    label_occupancy += occupancy;
  }
  const KmDense *deriv = &u->args->logits_deriv;
  const int64_t offset = (u->first_row + t) * deriv->stride;
  const Real scale = result->deriv_scale;
  const Real blank = evaluate_probability(load_probability(emissions, pitch, u->position_count));
  km_store_element(deriv->data, deriv->dtype, offset + u->args->options.blank,
                   scale * ((blank - 1) + label_occupancy));
  if (deriv->dtype == REAL_DTYPE) {
    Real *row = (Real *)deriv->data + offset;
    for (int64_t j = 0; j < u->label_count; j++) row[u->labels[j]] -= scale * occupancies[j + 1];
    return;
  }
  /* The stored softmax has been rounded, so start from the emissions. */
  for (int64_t j = 0; j < u->label_count; j++)
    columns[u->labels[j]] = evaluate_probability(load_probability(emissions, pitch, j + 1));
  for (int64_t j = 0; j < u->label_count; j++) columns[u->labels[j]] -= occupancies[j + 1];
  for (int64_t j = 0; j < u->label_count; j++)
    km_store_element(deriv->data, deriv->dtype, offset + u->labels[j],
                     scale * columns[u->labels[j]]);
}

static void run_backward_pass(const Utterance *u, const CtcResult *result) {
  Real *labels = u->backward, *next = labels + 2 * u->pitch;
  start_pass(u, labels, u->label_count);
  for (int64_t t = u->frame_count - 1; t >= 0; t--) {
    advance_states(u, t, -1, next, labels);
    subtract_occupancies(u, t, next, result);
    Real *previous = labels;
    labels = next, next = previous;
  }
}

static void fill_deriv(const Utterance *u, Real value) {
  const KmDense *deriv = &u->args->logits_deriv;
  for (int64_t c = 0; c < deriv->cols; c++) u->columns[c] = value;
  for (int64_t r = u->first_row; r < u->first_row + u->frame_count; r++)
    km_store_elements(deriv->data, deriv->dtype, r * deriv->stride, u->columns, deriv->cols);
}

static void process_utterance(const KmCtcArgs *args, int64_t index, Real *workspace) {
  const Utterance u = make_utterance(args, index, workspace);
  CtcResult result = make_ctc_result(&args->options, make_zero_or_one(false), false, u.label_count);
  int64_t t = 0;
  while (t < u.frame_count && compute_emissions(&u, t, result.deriv_scale)) t++;
  if (t == u.frame_count)
    result = make_ctc_result(&args->options, run_forward_pass(&u), true, u.label_count);
  store_ctc_loss(&args->losses, index, result.loss);
  if (!args->logits_deriv.data) return;
  if (has_finite_loss(&result)) {
    run_backward_pass(&u, &result);
  } else {
    fill_deriv(&u, get_degenerate_deriv(&result));
  }
}

/* Each worker has a row of the workspace, and takes utterances until none remain. */
typedef struct CtcContext {
  const KmCtcArgs *args;
  KmDense workspace;
  _Atomic(int64_t) *next_utterance;
} CtcContext;

static void run_workers(const void *untyped_context, int64_t begin, int64_t) {
  const CtcContext *context = untyped_context;
  for (int64_t i; (i = atomic_fetch_add(context->next_utterance, 1)) < context->args->losses.cols;)
    process_utterance(context->args, i, get_row(&context->workspace, begin));
}

static KmStatus check_labels(const KmCtcArgs *args) {
  const int32_t *labels = args->labels.data;
  for (int64_t i = 0; i < args->label_segments.count; i++) {
    const KmSegment segment = km_get_segment(&args->label_segments, i);
    for (int64_t j = segment.start; j < segment.start + segment.length; j++) {
      if (!km_is_valid_ctc_label(args, labels[j]))
        return km_reject_ctc_label(j, labels[j], args->logits.cols, args->options.blank);
    }
  }
  return KM_OK;
}

KmStatus VARIANT(km_cpu_run_ctc_loss)(const KmCtcArgs *args) {
  KM_TRY(check_labels(args));
  _Atomic(int64_t) next_utterance = 0;
  CtcContext context = {args, .next_utterance = &next_utterance};
  const int64_t worker_count = km_min(args->losses.cols, km_num_threads());
  KM_SCRATCH(scratch, REAL_DTYPE, KM_HOST);
  KM_TRY(km_allocate_scratch(&scratch, &context.workspace, worker_count, get_workspace_size(args)));
  const int64_t row_work = 4 * args->logits.cols + 32 * args->label_segments.max_length + 256;
  km_parallel_for(worker_count, args->logits.rows * row_work, run_workers, &context);
  return KM_OK;
}
