/* The CTC loss against a recursion on long double probabilities, and finite differences. */
#include "tests/support/guarded_matrix.h"
#include "tests/training/tests.h"

constexpr int MAX_UTTERANCES = 6;
constexpr int MAX_LABELS = 1200;

typedef struct Batch {
  int count, column_count;
  int32_t frame_counts[MAX_UTTERANCES], label_counts[MAX_UTTERANCES];
  double logit_scale;
  KmCtcOptions options;
  int32_t labels[MAX_LABELS]; /* set by make_logits */
} Batch;

static KmMatrix make_logits(Batch *batch) {
  int row_count = 0;
  for (int i = 0; i < batch->count; i++) row_count += batch->frame_counts[i];
  KmMatrix logits = make_random_matrix(row_count, batch->column_count, row_count);
  ck_ok(km_matrix_scale(&logits, batch->logit_scale));
  for (uint32_t j = 0, state = 1; j < MAX_LABELS; j++, state = state * 1664525 + 1013904223) {
    const int32_t label = (int32_t)((state >> 12) % (batch->column_count - 1));
    batch->labels[j] = label + (label >= batch->options.blank);
  }
  return logits;
}

/* Returns the loss of one utterance, and sets its derivative by reversing the recursion. */
static double compute_reference_loss(const KmMatrix *deriv, const KmMatrix *logits,
                                     const int32_t *labels, int label_count, int blank) {
  const int64_t frame_count = logits->rows, cols = logits->cols, width = 2 * label_count + 3;
  long double *softmax = calloc(frame_count * cols + 1, sizeof *softmax),
              *alpha = calloc((frame_count + 1) * width, sizeof *alpha),
              *adjoint = calloc((frame_count + 1) * width, sizeof *adjoint);
  /* State s is at index s + 2, so that its predecessors exist. */
#define COLUMN(i) ((i) % 2 ? labels[((i) - 3) / 2] : blank)
#define CAN_SKIP(i) ((i) % 2 && (i) > 3 && COLUMN(i) != COLUMN((i) - 2))
  alpha[2] = 1;
  for (int64_t t = 0; t < frame_count; t++) {
    long double sum = 0, *y = softmax + t * cols, *a = alpha + t * width;
    for (int64_t c = 0; c < cols; c++) sum += y[c] = expl(AT(*logits, t, c));
    for (int64_t c = 0; c < cols; c++) y[c] /= sum;
    for (int64_t i = 2; i < width; i++)
      a[width + i] = (a[i] + a[i - 1] + (CAN_SKIP(i) ? a[i - 2] : 0)) * y[COLUMN(i)];
  }
  const int64_t end = (frame_count + 1) * width;
  const long double total = alpha[end - 1] + alpha[end - 2];
  adjoint[end - 1] = adjoint[end - 2] = 1 / total;
  for (int64_t t = frame_count - 1; t >= 0 && total > 0; t--) {
    long double *y = softmax + t * cols, *b = adjoint + t * width;
    for (int64_t c = 0; c < cols; c++) AT(*deriv, t, c) = (double)y[c];
    for (int64_t i = 2; i < width; i++) {
      AT(*deriv, t, COLUMN(i)) -= (double)(alpha[(t + 1) * width + i] * b[width + i]);
      for (int k = 0; k < 2 + CAN_SKIP(i); k++) b[i - k] += b[width + i] * y[COLUMN(i)];
    }
  }
  free(softmax), free(alpha), free(adjoint);
  return (double)-logl(total);
}

static KmMatrix compute_reference_losses(KmMatrix *deriv, const KmMatrix *logits,
                                         const Batch *batch) {
  KmMatrix losses = make_zeros(1, batch->count);
  *deriv = make_zeros(logits->rows, logits->cols);
  const KmCtcOptions options = batch->options;
  for (int i = 0, row = 0, first_label = 0; i < batch->count; i++) {
    const int frame_count = batch->frame_counts[i], label_count = batch->label_counts[i];
    KmMatrix deriv_rows = km_matrix_row_range(deriv, row, frame_count);
    const double weight = options.divides_by_label_count ? 1 / fmax(label_count, 1) : 1;
    AT(losses, 0, i) =
        weight * compute_reference_loss(&deriv_rows,
                                        KM_REF(km_matrix_row_range(logits, row, frame_count)),
                                        batch->labels + first_label, label_count, options.blank);
    ck_ok(km_matrix_scale(&deriv_rows, weight * (options.deriv_scale ? options.deriv_scale : 1)));
    row += frame_count, first_label += label_count;
  }
  return losses;
}

static KmStatus compute_losses(KmCuVector *losses, KmCuMatrix *deriv, const KmCuMatrix *logits,
                               Batch *batch) {
  KmCuSegments logit_segments = {0}, label_segments = {0};
  KmCuArray labels = {0};
  ck_ok(km_cu_segments_assign(&logit_segments, batch->frame_counts, batch->count));
  ck_ok(km_cu_segments_assign(&label_segments, batch->label_counts, batch->count));
  ck_ok(km_cu_array_assign_from_host(
      &labels, KM_REF(km_array_wrap(batch->labels, label_segments.row_count))));
  const bool has_segments = batch->count != 1;
  km_cu_matrix_compute_ctc_loss(losses, deriv, logits, has_segments ? &logit_segments : nullptr,
                                &labels, has_segments ? &label_segments : nullptr, &batch->options);
  km_cu_segments_free(&logit_segments);
  km_cu_segments_free(&label_segments);
  km_cu_array_free(&labels);
  return km_error();
}

static const Batch batches[] = {
    {1, 5, {9}, {3}, 1},
    {2, 3, {0, 0}, {0, 0}, 1},
    /* No labels, no frames, too few frames, and just enough for the repeats of a single label. */
    {6, 2, {4, 0, 4, 5, 1, 0}, {0, 2, 3, 3, 1, 0}, 1, {.blank = 1}},
    {4, 29, {150, 33, 64, 101}, {70, 14, 31, 32}, 2, {7, true, -0.25}},
    {2, 1300, {21, 12}, {6, 7}, 4, {.blank = 1299}},
    /* The probabilities are below the range of a double. */
    {2, 7, {60, 45}, {20, 6}, 64},
    {2, 40, {700, 560}, {600, 512}, 0.5},
};

START_TEST(ctc_matches_reference) {
  Batch batch = batches[get_case_index(_i)];
  KmMatrix logits = make_logits(&batch), expected_deriv;
  KmMatrix expected_losses = compute_reference_losses(&expected_deriv, &logits, &batch);
  KmMatrix zeros = make_zeros(1, batch.count);
  GuardedMatrix cu_logits = upload_guarded(&logits, _i), deriv = upload_guarded(&logits, _i ^ 2),
                losses = upload_guarded(&zeros, _i);
  ck_ok(km_cu_matrix_set(&deriv.view, NAN));
  KmCuVector loss_vector = km_cu_matrix_row(&losses.view, 0);
  ck_ok(compute_losses(&loss_vector, &deriv.view, &cu_logits.view, &batch));
  ck_ok(compute_losses(&loss_vector, &cu_logits.view, &cu_logits.view, &batch));
  ck_assert(km_cu_matrix_equal(&deriv.view, &cu_logits.view));
  const double epsilon = get_test_epsilon(_i);
  assert_and_free(&losses, &expected_losses, 8 * epsilon);
  assert_and_free(&deriv, &expected_deriv, (100 + 10 * batch.logit_scale) * epsilon);
  free_guarded(&cu_logits);
  km_matrix_free(&logits);
  km_matrix_free(&zeros);
}
END_TEST

START_TEST(ctc_matches_finite_differences) {
  const double step = 1e-5;
  KmMatrix logits = make_random_matrix(7, 4, 1), deriv = make_zeros(7, 4);
  const KmArray labels = km_array_wrap((int32_t[]){2, 2, 1, 3}, 4);
  double loss;
  KmVector losses = km_vector_wrap(&loss, KM_F64, 1);
  ck_ok(km_matrix_compute_ctc_loss(&losses, &deriv, &logits, nullptr, &labels, nullptr, nullptr));
  for (int i = 0; i < 7 * 4; i++) {
    const double logit = AT(logits, 0, i);
    double slope = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
      AT(logits, 0, i) = logit + sign * step;
      ck_ok(km_matrix_compute_ctc_loss(&losses, nullptr, &logits, nullptr, &labels, nullptr,
                                       nullptr));
      slope += sign * loss / (2 * step);
    }
    AT(logits, 0, i) = logit;
    ck_assert_double_eq_tol(AT(deriv, 0, i), slope, 1e-8);
  }
  km_matrix_free(&logits);
  km_matrix_free(&deriv);
}
END_TEST

START_TEST(ctc_rounds_16_bit_derivatives_once) {
  Batch batch = batches[3];
  batch.options.divides_by_label_count = false;
  KmMatrix logits = make_logits(&batch), expected, actual = {.dtype = KM_F64};
  KmCuMatrix cu_logits = {.dtype = _i ? KM_BF16 : KM_F16};
  KmCuVector losses = {0};
  ck_ok(km_cu_matrix_assign_from_host(&cu_logits, &logits, KM_NO_TRANS));
  ck_ok(km_cu_matrix_copy_to_host(&cu_logits, &logits, KM_NO_TRANS));
  KmMatrix expected_losses = compute_reference_losses(&expected, &logits, &batch);
  ck_ok(km_cu_vector_resize(&losses, batch.count, KM_UNDEFINED));
  ck_ok(compute_losses(&losses, &cu_logits, &cu_logits, &batch));
  ck_assert_double_eq_tol(km_cu_vector_sum(&losses), km_matrix_sum(&expected_losses), 1e-3);
  ck_ok(km_cu_matrix_assign_to_host(&cu_logits, &actual, KM_NO_TRANS));
  for (int64_t i = 0; i < actual.rows * actual.cols; i++) {
    const double value = AT(expected, 0, i);
    if (!(fabs(AT(actual, 0, i) - value) <= fabs(value) * (_i ? 0x1p-8 : 0x1p-11) + 2e-6))
      ck_abort_msg("element %ld is %g; expected %g", (long)i, AT(actual, 0, i), value);
  }
  KmMatrix *matrices[] = {&logits, &expected, &actual, &expected_losses};
  for (int i = 0; i < COUNT_OF(matrices); i++) km_matrix_free(matrices[i]);
  km_cu_matrix_free(&cu_logits);
  km_cu_vector_free(&losses);
}
END_TEST

/* Utterance 0 has a masked label, 1 has a masked frame, 2 has a NaN, and 3 has some masks. */
START_TEST(ctc_handles_non_finite_logits) {
  Batch batch = {4, 4, {5, 5, 5, 5}, {2, 2, 2, 2}, 1};
  KmMatrix logits = make_logits(&batch), expected_deriv, zeros = make_zeros(1, 4);
  for (int t = 0; t < 5; t++) AT(logits, t, batch.labels[0]) = -INFINITY;
  AT(logits, 15, 0) = AT(logits, 17, batch.labels[6]) = -INFINITY;
  AT(logits, 18, batch.labels[7]) = -1e30;
  KmMatrix expected_losses = compute_reference_losses(&expected_deriv, &logits, &batch);
  ck_assert(AT(expected_losses, 0, 0) == INFINITY && isfinite(AT(expected_losses, 0, 3)));
  for (int c = 0; c < 4; c++) AT(logits, 7, c) = -INFINITY;
  AT(logits, 14, 3) = AT(expected_losses, 0, 1) = AT(expected_losses, 0, 2) = NAN;
  ck_ok(km_matrix_set(KM_REF(km_matrix_row_range(&expected_deriv, 5, 10)), NAN));
  GuardedMatrix cu_logits = upload_guarded(&logits, _i), losses = upload_guarded(&zeros, _i);
  ck_ok(compute_losses(KM_REF(km_cu_matrix_row(&losses.view, 0)), &cu_logits.view, &cu_logits.view,
                       &batch));
  assert_and_free(&losses, &expected_losses, 20 * get_test_epsilon(_i));
  assert_and_free(&cu_logits, &expected_deriv, 20 * get_test_epsilon(_i));
  km_matrix_free(&logits);
  km_matrix_free(&zeros);
}
END_TEST

START_TEST(invalid_labels_leave_the_outputs_unchanged) {
  Batch batch = {2, 4, {5, 5}, {2, 2}, 1};
  KmMatrix logits = make_logits(&batch), zeros = make_zeros(1, 2);
  batch.labels[3] = (int32_t[]){-1, 0, 4, INT32_MAX}[_i];
  GuardedMatrix cu_logits = upload_guarded(&logits, _i), losses = upload_guarded(&zeros, _i);
  ck_fails(compute_losses(KM_REF(km_cu_matrix_row(&losses.view, 0)), &cu_logits.view,
                          &cu_logits.view, &batch),
           KM_ERR_RANGE, "labels[3] is");
  assert_and_free(&losses, &zeros, 0);
  assert_and_free(&cu_logits, &logits, 0);
}
END_TEST

typedef struct RecordedLoss {
  KmCuMatrix logits;
  KmCuArray labels;
  KmCuSegments logit_segments, label_segments;
  KmCuVector losses;
} RecordedLoss;

static void compute_recorded_loss(void *user) {
  RecordedLoss *call = user;
  km_cu_matrix_compute_ctc_loss(&call->losses, nullptr, &call->logits, &call->logit_segments,
                                &call->labels, &call->label_segments, nullptr);
}

START_TEST(a_recorded_loss_serves_other_lengths) {
  Batch batch = {2, 6, {12, 12}, {5, 5}, 1};
  KmMatrix logits = make_logits(&batch), deriv;
  RecordedLoss call = {0};
  ck_ok(km_cu_matrix_assign_from_host(&call.logits, &logits, KM_NO_TRANS));
  ck_ok(km_cu_array_assign_from_host(&call.labels, KM_REF(km_array_wrap(batch.labels, 10))));
  ck_ok(km_cu_segments_assign(&call.logit_segments, batch.frame_counts, 2));
  ck_ok(km_cu_segments_assign(&call.label_segments, batch.label_counts, 2));
  ck_ok(km_cu_vector_resize(&call.losses, 2, KM_UNDEFINED));
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, compute_recorded_loss, &call));
  batch.frame_counts[0] = 7, batch.label_counts[0] = 2;
  ck_ok(km_cu_segments_set_lengths(&call.logit_segments, batch.frame_counts, 2));
  ck_ok(km_cu_segments_set_lengths(&call.label_segments, batch.label_counts, 2));
  ck_ok(km_graph_replay(&graph));
  KmMatrix expected = compute_reference_losses(&deriv, &logits, &batch);
  for (int i = 0; i < 2; i++)
    ck_assert_double_eq_tol(km_cu_vector_get(&call.losses, i), AT(expected, 0, i), 1e-5);
  km_graph_free(&graph);
  km_cu_matrix_free(&call.logits);
  km_cu_array_free(&call.labels);
  km_cu_segments_free(&call.logit_segments);
  km_cu_segments_free(&call.label_segments);
  km_cu_vector_free(&call.losses);
  km_matrix_free(&logits), km_matrix_free(&deriv), km_matrix_free(&expected);
}
END_TEST

void add_ctc_tests(TCase *tests) {
  tcase_add_loop_test(tests, ctc_matches_reference, 0, VARIANT_COUNT * COUNT_OF(batches) - 2);
  tcase_add_test(tests, ctc_matches_finite_differences);
  tcase_add_loop_test(tests, ctc_rounds_16_bit_derivatives_once, 0, 2);
  tcase_add_loop_test(tests, ctc_handles_non_finite_logits, 0, VARIANT_COUNT);
  tcase_add_loop_test(tests, invalid_labels_leave_the_outputs_unchanged, 0, 4);
  tcase_add_test(tests, a_recorded_loss_serves_other_lengths);
}
