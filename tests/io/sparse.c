/* Sparse matrices and vectors in files. */
#include "tests/io/support.h"

START_TEST(sparse_files_round_trip) {
  KmCuSparseMatrix s = {.dtype = KM_F64}, narrow = {0};
  KmCuMatrix dense = {.dtype = KM_F64};
  KmMatrix host = {0};
  write_test_text("t", "rows=3\ndim=3 [ 0 0 2 +.5 ] dim=3 [ ]\r\n dim=3 [ 1\n-2 ]");
  ck_ok(km_cu_sparse_matrix_load(&s, "t") || km_cu_sparse_matrix_save(&s, "actual"));
  ck_ok(km_cu_sparse_matrix_load(&narrow, "actual"));
  ck_assert_int_eq(narrow.count, 3);
  ck_ok(km_cu_matrix_resize(&dense, 3, 3, KM_UNDEFINED));
  ck_ok(km_cu_sparse_matrix_copy_to_mat(&narrow, &dense, KM_NO_TRANS));
  ck_ok(km_cu_matrix_assign_to_host(&dense, &host, KM_NO_TRANS));
  ck_assert_str_eq(format_matrix(&host), "0 0 0.5;0 0 0;0 -2 0");
  ck_fails(km_matrix_load(&host, "actual"), KM_ERR_FORMAT, "a sparse matrix");
  ck_fails(km_cu_sparse_matrix_load(&s, FIXTURE("transform.mat")), KM_ERR_FORMAT,
           "expected a sparse matrix");
  ck_assert(s.rows == 3 && s.count == 3);

  KmWriter *out;
  ck_ok(km_writer_open(&out, "actual", nullptr));
  ck_fails(km_cu_sparse_vector_write(&s, out, nullptr), KM_ERR_SHAPE, "one row");
  km_writer_discard(out);
  km_cu_sparse_matrix_free(&s);
  km_cu_sparse_matrix_free(&narrow);
  km_cu_matrix_free(&dense);
  km_matrix_free(&host);
}
END_TEST

START_TEST(sparse_vectors_round_trip) {
  const char *text = "a dim=4 [ 1 0.25 ] b dim=0 [ ] ";
  write_test_text("t", text);
  write_test_file("expected", LITERAL("a \0BSV \4\4\0\0\0\4\1\0\0\0\4\1\0\0\0\4\0\0\x80\x3E"
                                      "b \0BSV \4\0\0\0\0\4\0\0\0\0"));
  ck_ok(copy_table("ark:t", "ark:actual", KM_KIND_SPARSE_VECTOR, nullptr));
  ck_same_files("actual", "expected");
  ck_ok(copy_table("ark:expected", "ark,t:actual", KM_KIND_SPARSE_VECTOR, nullptr));
  ck_file_equals("actual", text);
}
END_TEST

START_TEST(invalid_sparse_text_is_rejected) {
  static const char *const cases[][2] = {{"k rows=1 dim=3 [ 1 1 1 2 ]", "index 1"},
                                         {"k rows=1 dim=3 [ 3 1 ]", "below 3"},
                                         {"k rows=1 dim=3 [ -1 1 ]", "index -1"},
                                         {"k rows=2 dim=3 [ ] dim=4 [ ]", "4 columns"},
                                         {"k rows=-1", "size is -1"},
                                         {"k rows=1 dim=3 [ 1 ]", "a number"},
                                         {"k rows=1 dim=3 1 1 ]", "'['"},
                                         {"k rows=2147483647 dim=2147483647 [ 5 1", "byte"}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    write_test_text("t", cases[i][0]);
    ck_fails(copy_table("ark:t", "ark:actual", KM_KIND_SPARSE_MATRIX, nullptr), KM_ERR_FORMAT,
             cases[i][1]);
  }
}
END_TEST

void add_sparse_tests(TCase *tests) {
  tcase_add_test(tests, sparse_files_round_trip);
  tcase_add_test(tests, sparse_vectors_round_trip);
  tcase_add_test(tests, invalid_sparse_text_is_rejected);
}
