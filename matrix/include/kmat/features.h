/* Speech features: Kaldi's filterbank and MFCC, and Whisper's log-mel spectrogram.
 *
 * `samples` is one channel of one recording, in any real dtype. dst is resized to one row for each
 * frame and keeps its dtype; a view must already have that shape. The arithmetic is in float64 if
 * dst is KM_F64, and otherwise in float32. `options` may be NULL, and a field that is zero has its
 * default value. */
#ifndef KMAT_FEATURES_H
#define KMAT_FEATURES_H

#include <kmat/rng.h>
#include <kmat/types.h>

KM_BEGIN_DECLS

typedef enum KmWindowType {
  KM_WINDOW_POVEY = 0,
  KM_WINDOW_HANNING,
  KM_WINDOW_HAMMING,
  KM_WINDOW_RECTANGULAR,
  KM_WINDOW_SINE,
  KM_WINDOW_BLACKMAN,
} KmWindowType;

/* The options of Kaldi's compute-fbank-feats. The defaults are Kaldi's, except that there is no
 * dither. Kaldi's samples have the range of 16-bit integers, so set sample_scale to 32768 for
 * samples in [-1, 1]. A frame has from 2 to 4096 samples. Frequencies are in Hz. */
typedef struct KmFbankOptions {
  int32_t bin_count;          /* 23 */
  KmWindowType window_type;   /* Povey's */
  double sample_rate;         /* 16000 */
  double sample_scale;        /* 1; multiplies the samples */
  double frame_length_ms;     /* 25 */
  double frame_shift_ms;      /* 10 */
  double low_frequency;       /* 20; a negative value means 0 */
  double high_frequency;      /* a value <= 0 is an offset from the Nyquist frequency */
  double preemphasis;         /* 0.97; a negative value means none */
  double dither;              /* the standard deviation of noise added to the scaled samples */
  KmRng *rng;                 /* the source of that noise; required if dither > 0 */
  double energy_floor;        /* the minimum energy, before the logarithm */
  double vtln_warp;           /* 1 */
  double vtln_low, vtln_high; /* 100 and -500, which is an offset from the Nyquist frequency */
  bool reflects_edges;        /* --snip-edges=false */
  bool keeps_dc_offset;       /* --remove-dc-offset=false */
  bool uses_unpadded_fft;     /* --round-to-power-of-two=false; needs an even frame length */
  bool adds_energy;           /* --use-energy=true: an extra first column */
  bool uses_windowed_energy;  /* --raw-energy=false */
  bool is_htk_compatible;     /* --htk-compat=true: the energy, or C0, is the last column */
  bool uses_magnitude;        /* --use-power=false */
  bool is_linear;             /* --use-log-fbank=false */
} KmFbankOptions;

/* The options of compute-mfcc-feats. In `fbank`, adds_energy, uses_magnitude and is_linear must be
 * false. */
typedef struct KmMfccOptions {
  KmFbankOptions fbank;
  int32_t cepstrum_count; /* 13, including C0 */
  bool keeps_c0;          /* --use-energy=false */
  double lifter;          /* 22; a negative value means none */
} KmMfccOptions;

typedef struct KmLogMelOptions {
  int32_t bin_count;       /* 80; Whisper large-v3 has 128 */
  int64_t min_frame_count; /* 3000, which is 30 s; a negative value means no padding */
} KmLogMelOptions;

/* The number of rows in the filterbank or MFCC features of sample_count samples, or -1 if an
 * argument is invalid. */
int64_t km_count_fbank_frames(int64_t sample_count, const KmFbankOptions *options);

KmStatus km_matrix_compute_fbank(KmMatrix *dst, const KmVector *samples,
                                 const KmFbankOptions *options);
KmStatus km_matrix_compute_mfcc(KmMatrix *dst, const KmVector *samples,
                                const KmMfccOptions *options);

/* Whisper's input, from samples in [-1, 1] at 16 kHz. Zero samples are appended to give at least
 * min_frame_count rows, and longer input gives samples->dim / 160 rows. With x the base-10
 * logarithms of the mel energies, dst = (max(x, m - 8) + 4) / 4, where m is the maximum of all x.
 */
KmStatus km_matrix_compute_log_mel(KmMatrix *dst, const KmVector *samples,
                                   const KmLogMelOptions *options);

KM_END_DECLS
#endif
