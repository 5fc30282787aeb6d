/* Loads audio files with libsndfile. */
#include <inttypes.h>
#include <kmat/audio.h>
#include <kmat/storage.h>

#include "audio/file.h"
#include "audio/resample.h"

/* Reads up to block->rows frames, and appends the mean of the selected channels to the first
 * `length` elements of `samples`. Returns the number of frames. */
static int64_t read_block(const KmAudioFile *file, const KmAudioOptions *options,
                          const KmMatrix *block, const KmVector *samples, int64_t length) {
  const bool is_double = samples->dtype == KM_F64;
  if (block->cols == 1) {
    return is_double ? sf_readf_double(file->handle, (double *)samples->data + length, block->rows)
                     : sf_readf_float(file->handle, (float *)samples->data + length, block->rows);
  }
  const int64_t frame_count = sf_readf_double(file->handle, block->data, block->rows);
  const int64_t channel_count = options->selects_channel ? 1 : block->cols;
  const double weight = 1 / (double)channel_count;
  const double *frame = (double *)block->data + (options->selects_channel ? options->channel : 0);
  for (int64_t i = length; i < length + frame_count; i++, frame += block->cols) {
    double sum = 0;
    for (int64_t channel = 0; channel < channel_count; channel++) sum += frame[channel];
    if (is_double) {
      ((double *)samples->data)[i] = sum * weight;
    } else {
      ((float *)samples->data)[i] = (float)(sum * weight);
    }
  }
  return frame_count;
}

/* Sets the first *length elements of `samples`. The header's length may be wrong, so it determines
 * only a limited initial capacity. */
static KmStatus read_samples(const KmAudioFile *file, const KmAudioOptions *options,
                             KmMatrix *block, KmVector *samples, int64_t *length) {
  constexpr int BLOCK_ELEMENTS = 1 << 15;
  constexpr int MAX_INITIAL_CAPACITY = 1 << 24;
  const int channel_count = file->info.channels;
  KM_AUDIO_TRY(km_audio_forward_status(
      km_matrix_resize(block, BLOCK_ELEMENTS / channel_count + 1, channel_count, KM_UNDEFINED)));
  const int64_t capacity =
      (uint64_t)file->info.frames < MAX_INITIAL_CAPACITY ? file->info.frames : MAX_INITIAL_CAPACITY;
  KM_AUDIO_TRY(
      km_audio_forward_status(km_vector_resize(samples, capacity + block->rows, KM_UNDEFINED)));
  for (int64_t count; (count = read_block(file, options, block, samples, *length)) > 0;) {
    *length += count;
    if (sf_error(file->handle) != SF_ERR_NO_ERROR) break;
    if (*length + block->rows <= samples->dim) continue;
    KM_AUDIO_TRY(
        km_audio_forward_status(km_vector_resize(samples, 2 * samples->dim, KM_COPY_DATA)));
  }
  const int error = sf_error(file->handle);
  if (error != SF_ERR_NO_ERROR) {
    return km_audio_fail(error == SF_ERR_SYSTEM ? KM_ERR_IO : KM_ERR_FORMAT,
                         "cannot read %s after %" PRId64 " samples: %s", file->path, *length,
                         sf_strerror(file->handle));
  }
  if (*length >= file->declared_length) return KM_OK;
  return km_audio_fail(KM_ERR_FORMAT,
                       "%s is truncated: it has %" PRId64 " samples; expected %" PRId64, file->path,
                       *length, file->declared_length);
}

static KmStatus decode_file(KmVector *samples, const KmAudioFile *file,
                            const KmAudioOptions *options, KmAudioInfo *info) {
  const int channel_count = file->info.channels, file_rate = file->info.samplerate;
  if (options->selects_channel && (options->channel < 0 || options->channel >= channel_count)) {
    return km_audio_fail(KM_ERR_RANGE, "channel is %d; expected 0 to %d, the channels of %s",
                         options->channel, channel_count - 1, file->path);
  }
  KmMatrix block = {.dtype = KM_F64};
  KmVector decoded = {.dtype = km_audio_get_compute_dtype(samples)};
  int64_t length = 0;
  KmStatus status = read_samples(file, options, &block, &decoded, &length);
  if (status == KM_OK) {
    status = km_audio_convert_rate(samples, KM_REF(km_vector_range(&decoded, 0, length)), file_rate,
                                   options->sample_rate > 0 ? options->sample_rate : file_rate);
  }
  if (status == KM_OK && info) *info = (KmAudioInfo){length, file_rate, channel_count};
  km_matrix_free(&block);
  km_vector_free(&decoded);
  return status;
}

static KmStatus load_file(KmVector *samples, const char *path, const KmAudioOptions *options,
                          KmAudioInfo *info) {
  static const KmAudioOptions defaults;
  if (!options) options = &defaults;
  KM_AUDIO_TRY(km_audio_check_vector("samples", samples));
  if (!path) return km_audio_fail(KM_ERR_ARGUMENT, "path is a null pointer");
  if (options->sample_rate != 0)
    KM_AUDIO_TRY(km_audio_check_rate("sample_rate", options->sample_rate));
  if (options->channel != 0 && !options->selects_channel) {
    return km_audio_fail(KM_ERR_ARGUMENT, "channel is %d; expected 0, as selects_channel is false",
                         options->channel);
  }
  KmAudioFile file;
  KM_AUDIO_TRY(km_audio_open_file(&file, path));
  const KmStatus status = decode_file(samples, &file, options, info);
  sf_close(file.handle);
  return status;
}

KmStatus km_audio_load(KmVector *samples, const char *path, const KmAudioOptions *options,
                       KmAudioInfo *info) {
  return km_audio_end_call(__func__, load_file(samples, path, options, info), false);
}
