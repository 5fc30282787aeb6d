#include "tests/features/reference.h"

#include <float.h>

constexpr int MAX_POINTS = 4096;

static double get_option(double value, double default_value) {
  return value == 0 ? default_value : fmax(value, 0);
}

static void compute_power_spectrum(double *power, const double *frame, int length, int fft_size) {
  static double cosines[MAX_POINTS], sines[MAX_POINTS];
  for (int i = 0; i < fft_size; i++) sincos(2 * M_PI * i / fft_size, &sines[i], &cosines[i]);
  for (int k = 0; 2 * k <= fft_size; k++) {
    double re = 0, im = 0;
    for (int i = 0, phase = 0; i < length; i++, phase += phase + k < fft_size ? k : k - fft_size) {
      re += frame[i] * cosines[phase];
      im += frame[i] * sines[phase];
    }
    power[k] = re * re + im * im;
  }
}

static double evaluate_triangle(double x, double left, double center, double right) {
  return fmax(0, x <= center ? (x - left) / (center - left) : (right - x) / (right - center));
}

static double evaluate_window(KmWindowType type, double angle) {
  const double values[] = {[KM_WINDOW_POVEY] = pow(sin(angle / 2) * sin(angle / 2), 0.85),
                           [KM_WINDOW_HANNING] = sin(angle / 2) * sin(angle / 2),
                           [KM_WINDOW_HAMMING] = 0.54 - 0.46 * cos(angle),
                           [KM_WINDOW_RECTANGULAR] = 1,
                           [KM_WINDOW_SINE] = sin(angle / 2),
                           [KM_WINDOW_BLACKMAN] = 0.42 - 0.5 * cos(angle) + 0.08 * cos(2 * angle)};
  return values[type];
}

static double convert_to_kaldi_mel(double hz) { return 1127 * log(1 + hz / 700); }

/* Returns a vertex of Kaldi's filters, in mel. The options have no defaults left. */
static double get_kaldi_vertex(const KmFbankOptions *options, int index) {
  const double low = options->low_frequency, high = options->high_frequency;
  const double mel =
      convert_to_kaldi_mel(low) +
      index * (convert_to_kaldi_mel(high) - convert_to_kaldi_mel(low)) / (options->bin_count + 1);
  const double warp = options->vtln_warp;
  if (warp == 0) return mel;
  const double x[] = {low, 100 * fmax(1, warp), (options->sample_rate / 2 - 500) * fmin(1, warp),
                      high};
  const double y[] = {low, x[1] / warp, x[2] / warp, high}, hz = 700 * (exp(mel / 1127) - 1);
  const int i = (hz > x[1]) + (hz > x[2]);
  return convert_to_kaldi_mel(y[i] + (hz - x[i]) * (y[i + 1] - y[i]) / (x[i + 1] - x[i]));
}

/* Sets `frame` to the windowed samples from `start` on, and returns the log energy. */
static double extract_kaldi_frame(double *frame, const KmMatrix *samples, int64_t start, int length,
                                  const KmFbankOptions *options) {
  double mean = 0, raw_energy = 0, windowed_energy = 0;
  for (int i = 0; i < length; i++) {
    const int64_t period = 2 * samples->cols, phase = ((start + i) % period + period) % period;
    frame[i] = get_option(options->sample_scale, 1) *
               AT(*samples, 0, phase < samples->cols ? phase : period - 1 - phase);
    mean += options->keeps_dc_offset ? 0 : frame[i] / length;
  }
  for (int i = 0; i < length; i++) frame[i] -= mean;
  ck_assert(length > 0 && length <= MAX_POINTS);
  for (int i = length - 1; i >= 0; i--) {
    raw_energy += frame[i] * frame[i];
    frame[i] -= get_option(options->preemphasis, 0.97) * frame[i ? i - 1 : 0];
    frame[i] *= evaluate_window(options->window_type, 2 * M_PI * i / (length - 1));
    windowed_energy += frame[i] * frame[i];
  }
  const double energy = options->uses_windowed_energy ? windowed_energy : raw_energy;
  return log(fmax(energy, fmax(options->energy_floor, FLT_EPSILON)));
}

KmMatrix compute_reference_fbank(const KmMatrix *samples, KmFbankOptions options) {
  const double rate = options.sample_rate = get_option(options.sample_rate, 16000);
  const int bin_count = options.bin_count = (int)get_option(options.bin_count, 23);
  options.low_frequency = get_option(options.low_frequency, 20);
  options.high_frequency += options.high_frequency <= 0 ? rate / 2 : 0;
  const int length = (int)(rate * get_option(options.frame_length_ms, 25) / 1000),
            shift = (int)(rate * get_option(options.frame_shift_ms, 10) / 1000);
  const int fft_size = options.uses_unpadded_fft ? length : 1 << (int)ceil(log2(length));
  int64_t frame_count = 0;
  while (frame_count * shift + (options.reflects_edges ? (shift + 1) / 2 : length) <= samples->cols)
    frame_count++;
  KmMatrix features = make_zeros(frame_count, bin_count + options.adds_energy);
  for (int64_t r = 0; r < frame_count; r++) {
    double frame[MAX_POINTS] = {0}, power[MAX_POINTS] = {0};
    const int64_t start = r * shift + (options.reflects_edges ? shift / 2 - length / 2 : 0);
    const double log_energy = extract_kaldi_frame(frame, samples, start, length, &options);
    if (options.adds_energy)
      AT(features, r, options.is_htk_compatible ? bin_count : 0) = log_energy;
    compute_power_spectrum(power, frame, length, fft_size);
    for (int bin = 0; bin < bin_count; bin++) {
      const double left = get_kaldi_vertex(&options, bin),
                   center = get_kaldi_vertex(&options, bin + 1),
                   right = get_kaldi_vertex(&options, bin + 2);
      double sum = 0;
      for (int k = 0; 2 * k < fft_size; k++) {
        sum += evaluate_triangle(convert_to_kaldi_mel(k * rate / fft_size), left, center, right) *
               (options.uses_magnitude ? sqrt(power[k]) : power[k]);
      }
      AT(features, r, bin + (options.adds_energy && !options.is_htk_compatible)) =
          options.is_linear ? sum : log(fmax(sum, FLT_EPSILON));
    }
  }
  return features;
}

KmMatrix compute_reference_mfcc(const KmMatrix *samples, KmMfccOptions options) {
  const bool is_htk = options.fbank.is_htk_compatible;
  options.fbank.adds_energy = true;
  options.fbank.is_htk_compatible = false;
  KmMatrix fbank = compute_reference_fbank(samples, options.fbank);
  const int bin_count = (int)fbank.cols - 1, count = (int)get_option(options.cepstrum_count, 13);
  const double lifter = get_option(options.lifter, 22);
  KmMatrix features = make_zeros(fbank.rows, count);
  for (int64_t r = 0; r < fbank.rows; r++) {
    for (int k = 0; k < count; k++) {
      double sum = 0;
      for (int bin = 0; bin < bin_count; bin++)
        sum += AT(fbank, r, bin + 1) * cos(M_PI / bin_count * (bin + 0.5) * k);
      sum *= sqrt(2.0 / bin_count) * (lifter > 0 ? 1 + 0.5 * lifter * sin(M_PI * k / lifter) : 1);
      if (k == 0) sum = !options.keeps_c0 ? AT(fbank, r, 0) : is_htk ? sum : sum / sqrt(2);
      AT(features, r, !is_htk ? k : k ? k - 1 : count - 1) = sum;
    }
  }
  km_matrix_free(&fbank);
  return features;
}

/* Returns a vertex of Slaney's filters, in Hz. */
static double get_slaney_vertex(int bin_count, int index) {
  const double step = log(6.4) / 27, mel = (15 + log(8) / step) * index / (bin_count + 1);
  return mel < 15 ? 200 * mel / 3 : 1000 * exp(step * (mel - 15));
}

KmMatrix compute_reference_log_mel(const KmMatrix *samples, int bin_count, int min_frame_count) {
  const int64_t length = (int64_t)fmax((double)samples->cols, 160.0 * min_frame_count);
  KmMatrix features = make_zeros(length / 160, bin_count);
  double max_value = -INFINITY;
  for (int64_t r = 0; r < features.rows; r++) {
    double frame[400], power[201];
    for (int i = 0; i < 400; i++) {
      const int64_t period = 2 * length - 2, phase = llabs(160 * r - 200 + i) % period,
                    index = phase < length ? phase : period - phase;
      frame[i] = index < samples->cols ? AT(*samples, 0, index) * pow(sin(M_PI * i / 400), 2) : 0;
    }
    compute_power_spectrum(power, frame, 400, 400);
    for (int bin = 0; bin < bin_count; bin++) {
      const double left = get_slaney_vertex(bin_count, bin),
                   center = get_slaney_vertex(bin_count, bin + 1),
                   right = get_slaney_vertex(bin_count, bin + 2);
      double sum = 0;
      for (int k = 0; k <= 200; k++)
        sum += power[k] * evaluate_triangle(40 * k, left, center, right);
      AT(features, r, bin) = log10(fmax(sum * 2 / (right - left), 1e-10));
      max_value = fmax(max_value, AT(features, r, bin));
    }
  }
  for (int64_t i = 0; i < features.rows * bin_count; i++)
    AT(features, 0, i) = (fmax(AT(features, 0, i), max_value - 8) + 4) / 4;
  return features;
}
