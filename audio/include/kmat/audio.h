/* Audio files and resampling: libkmat-audio, found by `pkg-config kmat-audio`.
 *
 * The output vector is resized and keeps its dtype, which may be any real type. It is unchanged if
 * the call fails. */
#ifndef KMAT_AUDIO_H
#define KMAT_AUDIO_H

#include <kmat/types.h>

KM_BEGIN_DECLS

typedef struct KmAudioOptions {
  double sample_rate;   /* in Hz; 0 keeps the file's rate */
  bool selects_channel; /* load only `channel`, instead of the mean of all channels */
  int32_t channel;      /* from 0 */
} KmAudioOptions;

/* The properties of a file, before mixing and resampling. */
typedef struct KmAudioInfo {
  int64_t sample_count; /* in each channel */
  int32_t sample_rate, channel_count;
} KmAudioInfo;

/* Loads a file in any format that libsndfile reads, such as WAV, FLAC, Ogg, MP3 or SPHERE. The path
 * "-" is standard input. Integer samples are scaled to [-1, 1). A file that is shorter than its
 * header declares is KM_ERR_FORMAT, in the formats that the manual lists. `options` and `info` may
 * be NULL. */
KM_MUST_USE KmStatus km_audio_load(KmVector *samples, const char *path,
                                   const KmAudioOptions *options, KmAudioInfo *info);

/* Resamples src with soxr. dst has src->dim * dst_rate / src_rate samples, rounded to the nearest
 * integer, and is not delayed. dst may be src. */
KmStatus km_audio_resample(KmVector *dst, const KmVector *src, double src_rate, double dst_rate);

KM_END_DECLS
#endif
