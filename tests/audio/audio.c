/* The functions of <kmat/audio.h>. */
#include <kmat/audio.h>
#include <math.h>
#include <sndfile.h>

#include "tests/audio/tests.h"
#include "tests/support/files.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static double evaluate_tone(int channel, double seconds) {
  return 0.4 * sin(2 * M_PI * (300 + 400 * channel) * seconds);
}

static void write_tones(const char *path, int format, int rate, int channel_count, int count) {
  SF_INFO info = {.samplerate = rate, .channels = channel_count, .format = format};
  SNDFILE *file = sf_open(path, SFM_WRITE, &info);
  ck_assert_msg(file, "%s", sf_strerror(nullptr));
  KmMatrix frames = {.dtype = KM_F64};
  ck_ok(km_matrix_resize(&frames, count, channel_count, KM_UNDEFINED));
  double *values = frames.data;
  for (int i = 0; i < count; i++) {
    for (int c = 0; c < channel_count; c++) *values++ = evaluate_tone(c, (double)i / rate);
  }
  ck_assert(sf_writef_double(file, frames.data, count) == count && sf_close(file) == 0);
  km_matrix_free(&frames);
}

/* Compares with the mean of some channels, except near the ends, where a resampler rings. */
static void assert_tones(const KmVector *samples, double rate, int first_channel, int channel_count,
                         double tolerance) {
  for (int64_t i = 300; i < samples->dim - 300; i++) {
    double expected = 0;
    for (int c = 0; c < channel_count; c++)
      expected += evaluate_tone(first_channel + c, (double)i / rate) / channel_count;
    const double actual = km_vector_get(samples, i);
    if (!(fabs(actual - expected) <= tolerance))
      ck_abort_msg("sample %ld is %g; expected %g", (long)i, actual, expected);
  }
}

static const struct {
  int format, rate, channel_count;
  KmDtype dtype;
  double tolerance;
} formats[] = {{SF_FORMAT_WAV | SF_FORMAT_PCM_16, 16000, 1, KM_F32, 6e-5},
               {SF_FORMAT_WAV | SF_FORMAT_PCM_U8, 8000, 1, KM_F16, 2e-2},
               {SF_FORMAT_WAV | SF_FORMAT_DOUBLE, 22050, 2, KM_F64, 1e-7},
               {SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 48000, 6, KM_F32, 1e-5},
               {SF_FORMAT_FLAC | SF_FORMAT_PCM_16, 44100, 2, KM_F32, 6e-5},
               {SF_FORMAT_NIST | SF_FORMAT_ULAW, 8000, 2, KM_BF16, 2e-2},
               {SF_FORMAT_AIFF | SF_FORMAT_FLOAT, 43779, 1, KM_F64, 1e-6}};

START_TEST(files_are_mixed_and_resampled) {
  const int rate = formats[_i].rate, channel_count = formats[_i].channel_count;
  enter_test_directory();
  write_tones("tones", formats[_i].format, rate, channel_count, rate);
  KmVector samples = {.dtype = formats[_i].dtype};
  KmAudioInfo info;
  ck_ok(km_audio_load(&samples, "tones", nullptr, nullptr));
  ck_assert(samples.dim == rate && samples.dtype == formats[_i].dtype);
  assert_tones(&samples, rate, 0, channel_count, formats[_i].tolerance);
  const KmAudioOptions options = {16000, true, channel_count - 1};
  ck_ok(km_audio_load(&samples, "tones", &options, &info));
  ck_assert(info.sample_count == rate && info.sample_rate == rate &&
            info.channel_count == channel_count);
  ck_assert_int_eq(samples.dim, 16000);
  /* The resampler's gain is within 0.01 dB of 1. */
  assert_tones(&samples, 16000, channel_count - 1, 1, fmax(formats[_i].tolerance, 5e-4));
  km_vector_free(&samples);
  leave_test_directory();
}
END_TEST

START_TEST(resampling_removes_frequencies_above_nyquist) {
  KmVector samples = {0};
  ck_ok(km_vector_resize(&samples, 4801, KM_UNDEFINED));
  for (int i = 0; i < samples.dim; i++)
    ck_ok(km_vector_put(&samples, i, evaluate_tone(0, i / 48e3) + evaluate_tone(25, i / 48e3)));
  ck_ok(km_audio_resample(&samples, &samples, 48000, 16000));
  ck_assert_int_eq(samples.dim, 1600);
  assert_tones(&samples, 16000, 0, 1, 1e-4);
  ck_fails(km_audio_resample(&samples, &samples, 0, 1), KM_ERR_ARGUMENT, "src_rate is 0");
  ck_fails(km_audio_resample(&samples, &samples, 1, 1e9), KM_ERR_ARGUMENT, "a ratio of at most");
  ck_fails(km_audio_resample(nullptr, &samples, 1, 2), KM_ERR_ARGUMENT, "dst is a null pointer");
  ck_fails(km_audio_resample(&(KmVector){.dtype = KM_C64}, &samples, 1, 2), KM_ERR_DTYPE, "c64");
  ck_assert_int_eq(samples.dim, 1600);
  km_vector_free(&samples);
}
END_TEST

START_TEST(an_empty_recording_has_no_samples) {
  enter_test_directory();
  write_tones("empty.wav", SF_FORMAT_WAV | SF_FORMAT_PCM_16, 8000, 1, 0);
  KmVector samples = {0};
  ck_ok(km_vector_resize(&samples, 3, KM_SET_ZERO));
  ck_ok(km_audio_load(&samples, "empty.wav", &(KmAudioOptions){16000}, nullptr));
  ck_assert_int_eq(samples.dim, 0);
  leave_test_directory();
}
END_TEST

static const int truncated_formats[] = {
    SF_FORMAT_WAV | SF_FORMAT_PCM_16,         SF_FORMAT_WAVEX | SF_FORMAT_FLOAT,
    SF_FORMAT_FLAC | SF_FORMAT_PCM_16,        SF_FORMAT_NIST | SF_FORMAT_PCM_16,
    SF_FORMAT_AIFF | SF_FORMAT_PCM_24,        SF_FORMAT_AU | SF_FORMAT_ULAW,
    SF_FORMAT_RF64 | SF_FORMAT_PCM_16,        SF_FORMAT_W64 | SF_FORMAT_PCM_16,
    SF_FORMAT_OGG | SF_FORMAT_VORBIS,         SF_FORMAT_OGG | SF_FORMAT_OPUS,
    SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III};

START_TEST(truncated_files_are_rejected) {
  enter_test_directory();
  write_tones("tones", truncated_formats[_i], 16000, 2, 20000);
  const Bytes file = read_test_file("tones");
  KmVector samples = {0};
  ck_ok(km_audio_load(&samples, "tones", nullptr, nullptr));
  ck_assert_int_eq(samples.dim, 20000);
  km_vector_free(&samples);
  for (size_t size = 1; size < file.size; size = size * 3 / 2 + 1) {
    write_test_file("truncated", file.data, size);
    ck_fails(km_audio_load(&samples, "truncated", nullptr, nullptr), KM_ERR_FORMAT, "truncated");
  }
  ck_assert_int_eq(samples.dim, 0);
  leave_test_directory();
}
END_TEST

START_TEST(invalid_arguments_are_rejected) {
  const char *path = DATA_DIRECTORY "/speech.wav";
  KmVector samples = {0};
  ck_fails(km_audio_load(&samples, DATA_DIRECTORY "/absent.wav", nullptr, nullptr), KM_ERR_IO,
           "No such file");
  ck_assert_int_eq(km_audio_load(&samples, nullptr, nullptr, nullptr), KM_ERR_ARGUMENT);
  ck_assert_str_eq(km_error_message(), "km_audio_load: path is a null pointer");
  ck_assert_int_eq(km_error(), KM_OK);
  ck_fails(km_audio_load(nullptr, path, nullptr, nullptr), KM_ERR_ARGUMENT, "samples is a null");
  ck_fails(km_audio_load(&samples, path, &(KmAudioOptions){-1}, nullptr), KM_ERR_ARGUMENT,
           "sample_rate is -1");
  ck_fails(km_audio_load(&samples, path, &(KmAudioOptions){0, true, 1}, nullptr), KM_ERR_RANGE,
           "channel is 1");
  ck_fails(km_audio_load(&samples, path, &(KmAudioOptions){.channel = 1}, nullptr), KM_ERR_ARGUMENT,
           "selects_channel is false");
}
END_TEST

void add_tests(TCase *tests) {
  add_example_tests(tests);
  if (on_gpu()) return;
  tcase_add_loop_test(tests, files_are_mixed_and_resampled, 0, COUNT_OF(formats));
  tcase_add_test(tests, resampling_removes_frequencies_above_nyquist);
  tcase_add_test(tests, an_empty_recording_has_no_samples);
  tcase_add_loop_test(tests, truncated_files_are_rejected, 0, COUNT_OF(truncated_formats));
  tcase_add_test(tests, invalid_arguments_are_rejected);
}
