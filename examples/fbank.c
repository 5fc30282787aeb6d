/* Log mel filterbank features, as from Kaldi's compute-fbank-feats --dither=0 --num-mel-bins=40.
 * One recording is in memory at a time.
 *
 *   fbank wav.scp ark:fbank.ark */
#include <kmat/audio.h>
#include <kmat/kmat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: fbank WAV_SCP OUT\n"
    "Each line of WAV_SCP has a key and an audio file, which is mixed to one channel and\n"
    "resampled to 16 kHz. OUT is a table, such as ark,t:-. KMAT_DEVICE=auto|cpu|gpu|N chooses\n"
    "the device.\n";

static KmWriter *output;

/* A failure leaves no partial output file. */
static void check_status(KmStatus status) {
  if (status == KM_OK) return;
  fprintf(stderr, "fbank: %s\n", km_error_message());
  km_writer_discard(output);
  exit(1);
}

int main(int argc, char **argv) {
  if (argc == 2 && !strcmp(argv[1], "--help")) return fputs(usage, stdout) < 0;
  if (argc != 3) return fputs(usage, stderr), 2;
  char specifier[FILENAME_MAX + sizeof "ark:"];
  snprintf(specifier, sizeof specifier, "ark:%s", argv[1]);
  KmReader *recordings;
  check_status(km_reader_open_table(&recordings, specifier, KM_KIND_WORD, 0));
  check_status(
      km_writer_open_table(&output, argv[2], &(KmWriteOptions){.flags = KM_ALLOW_COMMANDS}));

  const KmFbankOptions options = {.bin_count = 40, .sample_scale = 32768};
  KmVector host_samples = {0};
  KmCuVector samples = {0};
  KmCuMatrix features = {0};
  for (const char *key, *path; (key = km_reader_next(recordings));) {
    check_status(km_read_word(recordings, &path));
    check_status(km_audio_load(&host_samples, path, &(KmAudioOptions){.sample_rate = 16000}, NULL));
    check_status(km_cu_vector_assign_from_host(&samples, &host_samples));
    check_status(km_cu_matrix_compute_fbank(&features, &samples, &options));
    check_status(km_cu_matrix_write(&features, output, key));
  }
  check_status(km_reader_close(recordings));
  const KmStatus status = km_writer_close(output);
  output = NULL;
  check_status(status);
  km_vector_free(&host_samples);
  km_cu_vector_free(&samples);
  km_cu_matrix_free(&features);
  return 0;
}
