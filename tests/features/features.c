/* The functions of <kmat/features.h> against their definitions. */
#include "tests/features/reference.h"

/* Noise with a DC offset and a rising amplitude, in values that f32 represents exactly. */
static KmMatrix make_signal(int64_t sample_count, double amplitude) {
  KmMatrix signal = make_random_matrix(1, sample_count, sample_count);
  for (int64_t i = 0; i < sample_count; i++)
    AT(signal, 0, i) = (float)(amplitude * (0.3 + AT(signal, 0, i) * (1 + (double)i / 500)));
  return signal;
}

/* The operands of a call whose result should be `expected`. */
typedef struct Operands {
  GuardedMatrix signal, dst;
  KmCuVector samples;
} Operands;

static Operands upload_operands(KmMatrix *signal, const KmMatrix *expected, int test_index) {
  KmMatrix initial = make_zeros(expected->rows, expected->cols);
  ck_ok(km_matrix_set(&initial, NAN));
  Operands operands = {upload_guarded(signal, test_index), upload_guarded(&initial, test_index)};
  operands.samples = km_cu_matrix_row(&operands.signal.view, 0);
  km_matrix_free(&initial);
  km_matrix_free(signal);
  return operands;
}

static void check_operands(Operands *operands, KmMatrix *expected, double f32_tolerance) {
  assert_and_free(&operands->dst, expected,
                  operands->samples.dtype == KM_F64 ? 1e-9 : f32_tolerance);
  free_guarded(&operands->signal);
}

static const struct {
  int sample_count;
  KmFbankOptions options;
} fbank_cases[] = {
    {3500},
    {399},
    {400, {.bin_count = 1}},
    {1500, {.bin_count = 80, .sample_scale = 32768, .adds_energy = true}},
    {1500, {.bin_count = 128, .low_frequency = -1, .high_frequency = -400, .reflects_edges = true}},
    {90, {.window_type = KM_WINDOW_HAMMING, .reflects_edges = true}},
    {900, {.window_type = KM_WINDOW_HANNING, .sample_rate = 8000, .vtln_warp = 0.9}},
    {900, {.window_type = KM_WINDOW_SINE, .high_frequency = 7800, .vtln_warp = 1.15}},
    {900, {.window_type = KM_WINDOW_BLACKMAN, .preemphasis = -1, .keeps_dc_offset = true}},
    {900, {.window_type = KM_WINDOW_RECTANGULAR, .preemphasis = 0.5, .is_linear = true}},
    {900, {.energy_floor = 3e6, .adds_energy = true, .is_htk_compatible = true}},
    {900, {.adds_energy = true, .uses_windowed_energy = true, .uses_magnitude = true}},
    {1300, {.sample_rate = 22050, .reflects_edges = true}},
    {4100, {.frame_length_ms = 256}},
    {900, {.frame_length_ms = 0.25, .frame_shift_ms = 1, .bin_count = 9}},
    /* Half the frame length is 200, 240, 2 * 7 * 11, 3^4 and the prime 67. */
    {900, {.uses_unpadded_fft = true}},
    {900, {.frame_length_ms = 30, .uses_unpadded_fft = true}},
    {900, {.frame_length_ms = 19.25, .uses_unpadded_fft = true}},
    {900, {.frame_length_ms = 10.125, .uses_unpadded_fft = true}},
    {900, {.frame_length_ms = 8.375, .uses_unpadded_fft = true}},
};

START_TEST(fbank_matches_reference) {
  const KmFbankOptions *options = &fbank_cases[get_case_index(_i)].options;
  KmMatrix signal = make_signal(fbank_cases[get_case_index(_i)].sample_count, 40);
  KmMatrix expected = compute_reference_fbank(&signal, *options);
  ck_assert_int_eq(km_count_fbank_frames(signal.cols, options), expected.rows);
  Operands operands = upload_operands(&signal, &expected, _i);
  ck_ok(km_cu_matrix_compute_fbank(&operands.dst.view, &operands.samples, options));
  check_operands(&operands, &expected, 2e-4);
}
END_TEST

static const KmMfccOptions mfcc_cases[] = {
    {},
    {{.bin_count = 40, .high_frequency = -400}, .cepstrum_count = 40, .keeps_c0 = true},
    {{.is_htk_compatible = true}, .lifter = -1},
    {{.is_htk_compatible = true}, .keeps_c0 = true, .lifter = 10},
};

START_TEST(mfcc_matches_reference) {
  const KmMfccOptions *options = &mfcc_cases[get_case_index(_i)];
  KmMatrix signal = make_signal(3300, 1000), expected = compute_reference_mfcc(&signal, *options);
  Operands operands = upload_operands(&signal, &expected, _i);
  ck_ok(km_cu_matrix_compute_mfcc(&operands.dst.view, &operands.samples, options));
  check_operands(&operands, &expected, 5e-4);
}
END_TEST

static const struct {
  int sample_count, bin_count, min_frame_count;
} log_mel_cases[] = {{2000, 80, 60}, {3333, 128, 5}, {170, 80, -1}, {100, 80, -1}, {0, 80, 3}};

START_TEST(log_mel_matches_reference) {
  const typeof(*log_mel_cases) test = log_mel_cases[get_case_index(_i)];
  KmMatrix signal = make_signal(test.sample_count, 0.05);
  KmMatrix expected = compute_reference_log_mel(&signal, test.bin_count, test.min_frame_count);
  Operands operands = upload_operands(&signal, &expected, _i);
  ck_ok(km_cu_matrix_compute_log_mel(&operands.dst.view, &operands.samples,
                                     &(KmLogMelOptions){test.bin_count, test.min_frame_count}));
  check_operands(&operands, &expected, 1e-5);
}
END_TEST

/* The expected values are those of transformers. */
START_TEST(log_mel_pads_the_samples_to_30_seconds) {
  static float tone[16000];
  for (int i = 0; i < COUNT_OF(tone); i++) tone[i] = (float)(0.5 * cos(2 * M_PI * i / 16));
  KmMatrix features = {0};
  ck_ok(km_matrix_compute_log_mel(&features, KM_REF(km_vector_wrap(tone, KM_F32, 16000)), nullptr));
  ck_assert(features.rows == 3000 && features.cols == 80);
  ck_assert_double_eq_tol(km_matrix_get(&features, 0, 26), 1.439652, 1e-5);
  ck_assert_double_eq_tol(km_matrix_get(&features, 50, 26), 1.439652, 1e-5);
  ck_assert_double_eq_tol(km_matrix_get(&features, 2999, 0), -0.560348, 1e-5);
  km_matrix_free(&features);
}
END_TEST

static KmCuVector upload_signal(int64_t sample_count) {
  KmMatrix signal = make_random_matrix(1, sample_count, 1);
  KmCuVector samples = {0};
  ck_ok(km_cu_vector_assign_from_host(&samples, KM_REF(km_matrix_row(&signal, 0))));
  km_matrix_free(&signal);
  return samples;
}

/* Asserts that `actual` is `expected`, rounded to the dtype of `actual`. */
static void assert_equal_after_rounding(const KmCuMatrix *actual, const KmCuMatrix *expected) {
  KmCuMatrix rounded = {.dtype = actual->dtype};
  KmMatrix a = {0}, b = {0};
  ck_ok(km_cu_matrix_assign(&rounded, expected, KM_NO_TRANS));
  ck_ok(km_cu_matrix_assign_to_host(&rounded, &b, KM_NO_TRANS));
  ck_ok(km_cu_matrix_assign_to_host(actual, &a, KM_NO_TRANS));
  ck_assert(a.rows > 0 && km_matrix_equal(&a, &b));
  km_cu_matrix_free(&rounded);
  km_matrix_free(&a);
  km_matrix_free(&b);
}

START_TEST(storage_dtypes_round_once) {
  KmCuVector samples = upload_signal(5000);
  KmCuMatrix expected = {0}, actual = {.dtype = _i ? KM_BF16 : KM_F16};
  ck_ok(km_cu_matrix_compute_mfcc(&expected, &samples, nullptr));
  ck_ok(km_cu_matrix_compute_mfcc(&actual, &samples, nullptr));
  assert_equal_after_rounding(&actual, &expected);
  ck_ok(km_cu_matrix_compute_log_mel(&expected, &samples, nullptr));
  ck_ok(km_cu_matrix_compute_log_mel(&actual, &samples, nullptr));
  assert_equal_after_rounding(&actual, &expected);
  km_cu_vector_free(&samples);
  km_cu_matrix_free(&expected);
  km_cu_matrix_free(&actual);
}
END_TEST

/* A long recording is divided among threads and blocks differently from its chunks. */
START_TEST(chunks_give_the_same_bits) {
  constexpr int CHUNK_FRAMES = 101;
  constexpr int CHUNK_COUNT = 45;
  const KmFbankOptions options = {.bin_count = 80};
  KmCuVector samples = upload_signal(CHUNK_COUNT * CHUNK_FRAMES * 160 + 240);
  KmCuMatrix expected = {0}, actual = {0};
  ck_ok(km_cu_matrix_compute_fbank(&expected, &samples, &options));
  ck_ok(km_cu_matrix_resize(&actual, CHUNK_COUNT * CHUNK_FRAMES, 80, KM_SET_ZERO));
  for (int row = 0; row < actual.rows; row += CHUNK_FRAMES) {
    ck_ok(km_cu_matrix_compute_fbank(
        KM_REF(km_cu_matrix_row_range(&actual, row, CHUNK_FRAMES)),
        KM_REF(km_cu_vector_range(&samples, row * 160, CHUNK_FRAMES * 160 + 240)), &options));
  }
  assert_equal_after_rounding(&actual, &expected);
  km_cu_vector_free(&samples);
  km_cu_matrix_free(&expected);
  km_cu_matrix_free(&actual);
}
END_TEST

START_TEST(dither_has_the_given_deviation) {
  KmCuVector samples = {0};
  KmCuMatrix features = {0};
  KmRng rng = km_rng(1);
  ck_ok(km_cu_vector_resize(&samples, 16000, KM_SET_ZERO));
  ck_ok(km_cu_matrix_compute_mfcc(
      &features, &samples, &(KmMfccOptions){{.sample_scale = 100, .dither = 3, .rng = &rng}}));
  const double mean_log_energy =
      km_cu_matrix_sum(KM_REF(km_cu_matrix_col_range(&features, 0, 1))) / (double)features.rows;
  ck_assert_double_eq_tol(mean_log_energy, log(399 * 9), 0.05);
  ck_assert(km_cu_vector_is_zero(&samples, 0));
  km_cu_vector_free(&samples);
  km_cu_matrix_free(&features);
}
END_TEST

typedef struct Extraction {
  KmCuVector samples;
  KmCuMatrix fbank, log_mel;
} Extraction;

static void extract_features(void *user) {
  Extraction *extraction = user;
  km_cu_matrix_compute_fbank(&extraction->fbank, &extraction->samples, nullptr);
  km_cu_matrix_compute_log_mel(&extraction->log_mel, &extraction->samples, nullptr);
}

START_TEST(features_can_be_recorded) {
  Extraction actual = {upload_signal(4000)}, expected = {actual.samples};
  KmGraph graph = {0};
  ck_ok(km_graph_record(&graph, extract_features, &actual));
  ck_ok(km_cu_vector_scale(&actual.samples, 0.01));
  ck_ok(km_graph_replay(&graph));
  extract_features(&expected);
  assert_equal_after_rounding(&actual.fbank, &expected.fbank);
  assert_equal_after_rounding(&actual.log_mel, &expected.log_mel);
  km_graph_free(&graph);
  km_cu_vector_free(&actual.samples);
  KmCuMatrix *matrices[] = {&actual.fbank, &actual.log_mel, &expected.fbank, &expected.log_mel};
  for (int i = 0; i < COUNT_OF(matrices); i++) km_cu_matrix_free(matrices[i]);
}
END_TEST

static const struct {
  KmMfccOptions options;
  const char *message;
} invalid_cases[] = {
    {{{.bin_count = -3}}, "bin_count is -3"},
    {{{.window_type = 6}}, "window_type is 6"},
    {{{.sample_rate = NAN}}, "sample_rate is nan"},
    {{{.frame_length_ms = 0.025}}, "frame_length_ms is 0.025, which is 0 samples"},
    {{{.frame_shift_ms = 0.01}}, "frame_shift_ms is 0.01"},
    {{{.low_frequency = 8000}}, "low_frequency is 8000 Hz"},
    {{{.high_frequency = 9000}}, "high_frequency is 9000"},
    {{{.preemphasis = 2}}, "preemphasis is 2"},
    {{{.dither = 1}}, "rng is a null pointer"},
    {{{.high_frequency = 7000, .vtln_warp = 1.1}}, "vtln_high is 7500 Hz"},
    {{{.sample_rate = 22050, .uses_unpadded_fft = true}}, "551 samples"},
    {{{.is_linear = true}}, "fbank.is_linear is true"},
    {{.cepstrum_count = 24}, "cepstrum_count is 24"},
};

START_TEST(invalid_options_are_rejected) {
  float values[1000] = {0};
  KmMatrix features = {0};
  ck_fails(km_matrix_compute_mfcc(&features, KM_REF(km_vector_wrap(values, KM_F32, 1000)),
                                  &invalid_cases[_i].options),
           KM_ERR_ARGUMENT, invalid_cases[_i].message);
  ck_assert_int_eq(features.cols, 0);
}
END_TEST

START_TEST(a_view_must_have_the_shape) {
  float values[1000] = {0}, row[23];
  ck_fails(km_matrix_compute_fbank(KM_REF(km_matrix_wrap(row, KM_F32, 1, 23, 23)),
                                   KM_REF(km_vector_wrap(values, KM_F32, 1000)), nullptr),
           KM_ERR_SHAPE, "dst has shape 1x23; expected 4x23");
}
END_TEST

void add_tests(TCase *tests) {
  tcase_add_loop_test(tests, fbank_matches_reference, 0, VARIANT_COUNT * COUNT_OF(fbank_cases));
  tcase_add_loop_test(tests, mfcc_matches_reference, 0, VARIANT_COUNT * COUNT_OF(mfcc_cases));
  tcase_add_loop_test(tests, log_mel_matches_reference, 0, VARIANT_COUNT * COUNT_OF(log_mel_cases));
  tcase_add_loop_test(tests, storage_dtypes_round_once, 0, 2);
  tcase_add_test(tests, chunks_give_the_same_bits);
  tcase_add_test(tests, dither_has_the_given_deviation);
  tcase_add_test(tests, features_can_be_recorded);
  if (on_gpu()) return;
  tcase_add_test(tests, log_mel_pads_the_samples_to_30_seconds);
  tcase_add_loop_test(tests, invalid_options_are_rejected, 0, COUNT_OF(invalid_cases));
  tcase_add_test(tests, a_view_must_have_the_shape);
}
