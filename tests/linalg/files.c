/* Packed matrices in Kaldi's formats, through the library and kmat-copy, and examples/est-pca. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/linalg/support.h"
#include "tests/support/program.h"

static const char binary[] = "\0BFP \4\2\0\0\0\0\0\x80\x3F\0\0\0\x40\0\0\x40\x40";
static const char text[] = "[\n1 \n2 3 ]\n";

typedef struct TempFile {
  char path[40];
} TempFile;

static TempFile create_temp_file(const char *bytes, size_t size) {
  TempFile temp_file = {"/tmp/kmat-linalg-XXXXXX"};
  const int file = mkstemp(temp_file.path);
  ck_assert(file >= 0 && write(file, bytes, size) == (ssize_t)size);
  close(file);
  return temp_file;
}

static void check_file_contents(const TempFile *temp_file, const char *bytes, size_t size) {
  char contents[64];
  FILE *file = fopen(temp_file->path, "rb");
  ck_assert_ptr_nonnull(file);
  ck_assert_uint_eq(fread(contents, 1, sizeof contents, file), size);
  fclose(file);
  ck_assert_mem_eq(contents, bytes, size);
}

static void run_with_device(const char *const *arguments) {
  setenv("KMAT_DEVICE", on_gpu() ? "gpu" : "cpu", 1);
  ck_exits(spawn_program("", arguments), 0);
}

static KmStatus read_bytes(KmCuSpMatrix *m, const char *bytes, size_t size) {
  KmReader *reader;
  ck_ok(km_reader_open_memory(&reader, bytes, size, 0));
  const KmStatus status = km_cu_sp_matrix_read(m, reader);
  ck_assert_int_eq(km_reader_close(reader), status);
  return status;
}

START_TEST(binary_and_text_formats_are_read) {
  begin_test(_i);
  const Reference expected = MAKE_LITERAL(2, 2, 1, 2, 2, 3);
  KmCuSpMatrix *m = upload_sp(make_identity(5));
  ck_ok(read_bytes(m, binary, sizeof binary - 1));
  ck_near(download_sp(m), expected, 0);
  ck_ok(read_bytes(m, "[ ]\n", 4));
  ck_assert_int_eq(m->rows, 0);
  ck_ok(read_bytes(m, text, sizeof text - 1));
  for (size_t cut = 0; cut < sizeof binary - 1; cut++) {
    ck_assert_int_eq(read_bytes(m, binary, cut), KM_ERR_FORMAT);
  }
  ck_fails(read_bytes(m, "[ 1 2\n3 4 ]", 11), KM_ERR_FORMAT, "do not make a triangle");
  ck_fails(read_bytes(m, "\0BFV \4\0\0\0\0", 10), KM_ERR_FORMAT, "found a vector");
  ck_fails(read_bytes(m, "\0BFP \4\xFF\xFF\xFF\x3F", 10), KM_ERR_FORMAT, "byte");
  ck_fails(read_bytes(m, "\0BDP \4\xFF\xFF\xFF\x7F", 10), KM_ERR_FORMAT, "byte");
  ck_near(download_sp(m), expected, 0);
}
END_TEST

START_TEST(files_round_trip) {
  begin_test(_i);
  const Reference a = make_random_symmetric(37);
  const TempFile temp_file = create_temp_file("", 0);
  KmCuSpMatrix *s = upload_sp(make_identity(0));
  KmCuTpMatrix *t = upload_tp(make_identity(1));
  ck_ok(km_cu_sp_matrix_save(upload_sp(a), temp_file.path));
  ck_ok(km_cu_tp_matrix_load(t, temp_file.path));
  ck_near(download_tp(t), extract_lower(a), 0);
  KmWriter *writer;
  ck_ok(km_writer_open(&writer, temp_file.path, &(KmWriteOptions){.form = KM_FORM_TEXT}));
  ck_ok(km_cu_tp_matrix_write(t, writer, nullptr));
  ck_ok(km_writer_close(writer));
  ck_ok(km_cu_sp_matrix_load(s, temp_file.path));
  ck_near(download_sp(s), a, 0);
  unlink(temp_file.path);
}
END_TEST

START_TEST(kmat_copy_writes_kaldis_bytes) {
  const TempFile in = create_temp_file(binary, sizeof binary - 1), out = create_temp_file("", 0);
  run_with_device((const char *[]){"bin/tools/kmat-copy", "--type=packed", "--form=text", in.path,
                                   out.path, nullptr});
  check_file_contents(&out, text, sizeof text - 1);
  unlink(in.path);
  run_with_device(
      (const char *[]){"bin/tools/kmat-copy", "--type=packed", out.path, in.path, nullptr});
  check_file_contents(&in, binary, sizeof binary - 1);
  unlink(in.path);
  unlink(out.path);
}
END_TEST

/* The frames are symmetric about their mean, so their covariance has a known spectrum. */
START_TEST(est_pca_centers_and_decorrelates) {
  begin_test(1);
  constexpr int FRAMES = 30;
  constexpr int WIDTH = 9;
  const Reference deviations = make_conditioned(FRAMES, WIDTH, 256), mean = make_random(1, WIDTH),
                  ones = make_zeros(FRAMES, 1);
  for (int r = 0; r < FRAMES; r++) AT(ones, r, 0) = 1;
  const TempFile in = create_temp_file("", 0), out = create_temp_file("", 0);
  char specifier[48];
  snprintf(specifier, sizeof specifier, "ark:%s", in.path);
  KmWriter *writer;
  ck_ok(km_writer_open_table(&writer, specifier, nullptr));
  ck_ok(km_matrix_write(KM_REF(add_scaled(1, multiply_matrices(ones, mean), 1, deviations)), writer,
                        "above"));
  ck_ok(km_matrix_write(KM_REF(add_scaled(1, multiply_matrices(ones, mean), -1, deviations)),
                        writer, "below"));
  ck_ok(km_writer_close(writer));
  run_with_device((const char *[]){"examples/est-pca", "3", specifier, out.path, nullptr});

  KmCuMatrix *transform = upload_matrix(make_nans(3, WIDTH + 1));
  ck_ok(km_cu_matrix_load(transform, out.path));
  const Reference linear = download_matrix(KM_REF(km_cu_matrix_col_range(transform, 0, WIDTH)));
  const Reference offset = download_matrix(KM_REF(km_cu_matrix_col_range(transform, WIDTH, 1)));
  ck_near(compute_congruence(linear, multiply_matrices(transpose_matrix(deviations), deviations)),
          make_diagonal(MAKE_LITERAL(1, 3, 1, 0.25, 0.0625)), 1e-6);
  ck_assert_double_le(
      compute_norm(add_scaled(1, multiply_matrices(linear, transpose_matrix(mean)), 1, offset)),
      1e-6);
  unlink(in.path);
  unlink(out.path);
}
END_TEST

void add_file_tests(TCase *tests) {
  tcase_add_loop_test(tests, binary_and_text_formats_are_read, 0, 2);
  tcase_add_loop_test(tests, files_round_trip, 0, 2);
  if (!on_gpu()) tcase_add_test(tests, kmat_copy_writes_kaldis_bytes);
  tcase_add_test(tests, est_pca_centers_and_decorrelates);
}
