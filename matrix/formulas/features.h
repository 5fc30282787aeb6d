/* The tables and the scalar formulas of mel features. */
#ifndef KM_MATRIX_FORMULAS_FEATURES_H
#define KM_MATRIX_FORMULAS_FEATURES_H

#include "matrix/core/features.h"
#include "matrix/formulas/maths.h"

/* The FFT points [begin, end) at which a filter is not zero. */
typedef struct MelRange {
  int32_t begin, end;
} MelRange;

typedef struct MelTables {
  MelRange *ranges; /* one for each bin */
  Real *window;     /* frame_length elements, which include sample_scale */
  /* Filters overlap only their neighbors, so the even ones share one row of weights, and the odd
   * ones another. A row has an element for each of the fft_size / 2 + 1 points. */
  Real *weights;
  Real *dct; /* cepstrum_count x bin_count, with the lifter */
} MelTables;

KM_INLINE int get_spectrum_size(const KmMelSpec *spec) { return spec->fft_size / 2 + 1; }

KM_INLINE size_t get_mel_table_bytes(const KmMelSpec *spec) {
  return spec->bin_count * sizeof(MelRange) + (spec->frame_length + 2 * get_spectrum_size(spec) +
                                               spec->cepstrum_count * spec->bin_count) *
                                                  sizeof(Real);
}

KM_INLINE MelTables locate_mel_tables(const KmMelSpec *spec, void *memory) {
  MelTables tables;
  tables.ranges = (MelRange *)memory;
  tables.window = (Real *)(tables.ranges + spec->bin_count);
  tables.weights = tables.window + spec->frame_length;
  tables.dct = tables.weights + 2 * get_spectrum_size(spec);
  return tables;
}

KM_FORMULA Real *get_filter_weights(const KmMelSpec *spec, const MelTables *tables, int bin) {
  return tables->weights + (bin & 1) * get_spectrum_size(spec);
}

KM_FORMULA double compute_window(const KmMelSpec *spec, int index) {
  const double angle = 2 * M_PI * index / spec->window_period, cosine = cos(angle);
  switch (spec->window_type) {
    case KM_WINDOW_POVEY: return pow(0.5 - 0.5 * cosine, 0.85);
    case KM_WINDOW_HANNING: return 0.5 - 0.5 * cosine;
    case KM_WINDOW_HAMMING: return 0.54 - 0.46 * cosine;
    case KM_WINDOW_SINE: return sqrt(0.5 - 0.5 * cosine);
    case KM_WINDOW_BLACKMAN: return 0.42 - 0.5 * cosine + 0.08 * (2 * cosine * cosine - 1);
    default: return 1;
  }
}

/* Slaney's scale is linear up to 1000 Hz, which is 15 mel, and then rises by 27 mel for each factor
 * of 6.4. */
KM_FORMULA double convert_hz_to_mel(const KmMelSpec *spec, double hz) {
  if (!spec->uses_slaney_filters) return 1127 * log1p(hz / 700);
  return hz < 1000 ? hz * 0.015 : 15 + 27 / log(6.4) * log(hz / 1000);
}

KM_FORMULA double convert_mel_to_hz(const KmMelSpec *spec, double mel) {
  if (!spec->uses_slaney_filters) return 700 * expm1(mel / 1127);
  return mel < 15 ? mel / 0.015 : 1000 * exp((mel - 15) * (log(6.4) / 27));
}

/* Divides the frequencies between two inflection points by vtln_warp, and joins that line to the
 * limits of the filterbank, which stay fixed. */
KM_FORMULA double warp_frequency(const KmMelSpec *spec, double hz) {
  const double warp = spec->vtln_warp;
  if (warp == 1) return hz;
  const double inflection =
      fmin(fmax(hz, spec->vtln_low * fmax(1.0, warp)), spec->vtln_high * fmin(1.0, warp));
  if (hz == inflection) return hz / warp;
  const double limit = hz < inflection ? spec->low_frequency : spec->high_frequency;
  return limit + (hz - limit) * (inflection / warp - limit) / (inflection - limit);
}

/* Filter i rises from vertex i to vertex i + 1, and falls to vertex i + 2. Returns Hz. */
KM_FORMULA double get_filter_vertex(const KmMelSpec *spec, int index) {
  const double low = convert_hz_to_mel(spec, spec->low_frequency),
               high = convert_hz_to_mel(spec, spec->high_frequency);
  return warp_frequency(
      spec, convert_mel_to_hz(spec, low + (high - low) * index / (spec->bin_count + 1)));
}

/* Kaldi's triangles are linear in mel, and Slaney's in Hz. */
KM_FORMULA double get_filter_coordinate(const KmMelSpec *spec, double hz) {
  return spec->uses_slaney_filters ? hz : convert_hz_to_mel(spec, hz);
}

/* Sets the range of a filter, and every `stride`-th of its weights from number `first` on. */
KM_FORMULA void fill_mel_filter(const KmMelSpec *spec, const MelTables *tables, int bin, int first,
                                int stride) {
  const double hz_per_point = spec->sample_rate / spec->fft_size;
  const double left_hz = get_filter_vertex(spec, bin), right_hz = get_filter_vertex(spec, bin + 2);
  const double left = get_filter_coordinate(spec, left_hz),
               center = get_filter_coordinate(spec, get_filter_vertex(spec, bin + 1)),
               right = get_filter_coordinate(spec, right_hz);
  const double height = spec->uses_slaney_filters ? 2 / (right - left) : 1;
  /* The margin keeps a point that is on a vertex out of both filters that end there. */
  const MelRange range = {
      (int32_t)floor(left_hz / hz_per_point + 1e-9) + 1,
      (int32_t)fmin(ceil(right_hz / hz_per_point - 1e-9), (double)get_spectrum_size(spec))};
  if (first == 0) tables->ranges[bin] = range;
  for (int k = range.begin + first; k < range.end; k += stride) {
    const double x = get_filter_coordinate(spec, k * hz_per_point);
    get_filter_weights(spec, tables, bin)[k] =
        (Real)(height * fmin((x - left) / (center - left), (right - x) / (right - center)));
  }
}

/* The weight of a bin in an output column. HTK's order has C0 last, multiplied by sqrt(2). */
KM_FORMULA double compute_dct_weight(const KmMelSpec *spec, int column, int bin) {
  const int order = spec->is_htk_compatible ? (column + 1) % spec->cepstrum_count : column;
  const double lifter = spec->lifter;
  return sqrt((order || spec->is_htk_compatible ? 2.0 : 1.0) / spec->bin_count) *
         cos(M_PI * order * (bin + 0.5) / spec->bin_count) *
         (lifter > 0 ? 1 + lifter / 2 * sin(M_PI * order / lifter) : 1);
}

/* Sets every `stride`-th element of the window and of the DCT, from number `first` on. */
KM_FORMULA void fill_window_and_dct(const KmMelSpec *spec, const MelTables *tables, int first,
                                    int stride) {
  for (int i = first; i < spec->frame_length; i += stride)
    tables->window[i] = (Real)(spec->sample_scale * compute_window(spec, i));
  for (int i = first; i < spec->cepstrum_count * spec->bin_count; i += stride)
    tables->dct[i] = (Real)compute_dct_weight(spec, i / spec->bin_count, i % spec->bin_count);
}

/* Returns a sample of the padded and reflected signal. */
KM_FORMULA Real get_signal_sample(const KmMelFeaturesArgs *args, int64_t index) {
  while (index < 0 || index >= args->signal_length) {
    index = index < 0 ? -index - args->repeats_edge_sample
                      : 2 * args->signal_length - 2 + args->repeats_edge_sample - index;
  }
  return index < args->samples.cols ? ((const Real *)args->samples.data)[index] : 0;
}

KM_FORMULA Real compress_mel_energy(Real energy, Real mel_floor, Real log_scale, Real log_offset) {
  return real_log(real_max(energy, mel_floor)) * log_scale + log_offset;
}

/* `square_sum` is that of the windowed samples, or else of the samples before sample_scale. */
KM_FORMULA Real compute_log_energy(const KmMelFeaturesArgs *args, Real square_sum) {
  const Real scale = args->uses_windowed_energy ? 1 : (Real)args->spec.sample_scale;
  return real_log(real_max(square_sum * scale * scale, (Real)args->energy_floor));
}

#endif
