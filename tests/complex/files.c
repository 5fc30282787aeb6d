/* Complex numbers and 64-bit integers in files. tests/io/peers.py checks them against NumPy. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/complex/tests.h"

typedef struct Files {
  char directory[32], npy[48], kaldi[48];
} Files;

static Files make_files(void) {
  Files files = {"/tmp/kmat-complex-XXXXXX"};
  ck_assert_ptr_nonnull(mkdtemp(files.directory));
  snprintf(files.npy, sizeof files.npy, "%s/a.npy", files.directory);
  snprintf(files.kaldi, sizeof files.kaldi, "%s/a.kaldi", files.directory);
  return files;
}

static void remove_files(const Files *files) {
  unlink(files->npy);
  unlink(files->kaldi);
  ck_assert_int_eq(rmdir(files->directory), 0);
}

START_TEST(only_npy_stores_complex_numbers) {
  const Files files = make_files();
  const KmDtype dtype = _i ? KM_C128 : KM_C64;
  Sample s = make_sample(dtype, 5, 3, true, 1), round_trip = make_sample(KM_C128, 5, 3, true, 2);
  Sample real = make_sample(KM_F32, 5, 3, false, 3);
  ck_ok(km_cu_matrix_save(&s.m, files.npy));
  ck_ok(km_cu_matrix_load(&round_trip.m, files.npy));
  EXPECT_EACH(&round_trip, get_initial_element(&s, KM_NO_TRANS, r, c), 0);
  KmMatrix host = {.dtype = dtype};
  ck_ok(km_matrix_load(&host, files.npy));
  EXPECT_EACH(&s, km_matrix_get_complex(&host, r, c), 0);
  ck_fails(km_cu_matrix_load(&real.m, files.npy), KM_ERR_DTYPE, "expected f32, f64, f16 or bf16");
  ck_fails(km_cu_matrix_save(&s.m, files.kaldi), KM_ERR_DTYPE, "only NumPy's form");
  ck_assert_int_ne(access(files.kaldi, F_OK), 0);

  const KmForm formats[] = {KM_FORM_BINARY, KM_FORM_TEXT, KM_FORM_COMPRESSED, KM_FORM_HTK};
  for (int i = 0; i < COUNT_OF(formats); i++) {
    KmWriter *writer;
    ck_ok(km_writer_open(&writer, files.kaldi, &(KmWriteOptions){.form = formats[i]}));
    ck_fails(km_cu_matrix_write(&s.m, writer, nullptr), KM_ERR_DTYPE, "only NumPy's form");
    ck_fails(km_writer_close(writer), KM_ERR_DTYPE, "only NumPy's form");
    ck_ok(km_writer_open(&writer, files.kaldi, &(KmWriteOptions){.form = formats[i]}));
    ck_ok(km_cu_matrix_write(&real.m, writer, nullptr));
    ck_ok(km_writer_close(writer));
    ck_ok(km_cu_matrix_load(&s.m, files.kaldi));
    EXPECT_EACH(&s, get_initial_element(&real, KM_NO_TRANS, r, c), 1e-3);
  }
  km_matrix_free(&host);
  free_sample(&s);
  free_sample(&round_trip);
  free_sample(&real);
  remove_files(&files);
}
END_TEST

/* What numpy.save writes for asfortranarray([[1 + 2j, 3], [4j, -1]], dtype=">c8"), unpadded. */
START_TEST(byte_order_applies_to_each_component) {
  const char file[] =
      "\x93NUMPY\1\0\x39\0{'descr': '>c8', 'fortran_order': True, 'shape': (2, 2)}\n"
      "\x3f\x80\0\0\x40\0\0\0\0\0\0\0\x40\x80\0\0\x40\x40\0\0\0\0\0\0\xbf\x80\0\0\0\0\0\0";
  KmReader *reader;
  KmMatrix m = {.dtype = KM_C64};
  ck_ok(km_reader_open_memory(&reader, file, sizeof file - 1, 0));
  ck_ok(km_matrix_read(&m, reader));
  ck_ok(km_reader_close(reader));
  const KmC64 expected[] = {1 + 2 * I, 3, 4 * I, -1};
  for (int i = 0; i < 4; i++) ck_assert(km_matrix_get_complex(&m, i / 2, i % 2) == expected[i]);
  km_matrix_free(&m);
}
END_TEST

START_TEST(i64_files_check_value_range) {
  const Files files = make_files();
  KmCuArray wide = {.dtype = KM_I64}, narrow = {0};
  ck_ok(km_cu_array_assign_values_i64(&wide, (int64_t[]){-5, INT64_MAX}, 2));
  ck_ok(km_cu_array_save(&wide, files.npy));
  ck_fails(km_cu_array_save(&wide, files.kaldi), KM_ERR_RANGE, "does not fit in 32 bits");
  ck_fails(km_cu_array_load(&narrow, files.npy), KM_ERR_RANGE, "does not fit in 32 bits");
  ck_assert_int_eq(narrow.dim, 0);
  ck_ok(km_cu_array_set(&wide, 9));
  ck_ok(km_cu_array_save(&wide, files.kaldi));
  ck_ok(km_cu_array_load(&wide, files.npy));
  ck_assert(km_cu_array_get(&wide, 0) == -5 && km_cu_array_get(&wide, 1) == INT64_MAX);
  ck_ok(km_cu_array_load(&wide, files.kaldi));
  ck_assert(wide.dtype == KM_I64 && wide.dim == 2 && km_cu_array_get(&wide, 1) == 9);
  km_cu_array_free(&wide);
  remove_files(&files);
}
END_TEST

void add_file_tests(TCase *tests) {
  tcase_add_loop_test(tests, only_npy_stores_complex_numbers, 0, 2);
  tcase_add_test(tests, byte_order_applies_to_each_component);
  tcase_add_test(tests, i64_files_check_value_range);
}
