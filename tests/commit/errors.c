/* Nothing is committed after an uncleared error or a rejected entry. */
#include "tests/commit/support.h"

static void cause_shape_error(void) {
  KmMatrix matrix = {0};
  ck_assert_int_eq(km_matrix_resize(&matrix, -1, 1, KM_UNDEFINED), KM_ERR_SHAPE);
}

constexpr int SAVE_FUNCTION_COUNT = 12;

static KmStatus save_empty_object(int index, const char *path) {
  switch (index) {
    case 0: return km_matrix_save(&(KmMatrix){0}, path);
    case 1: return km_vector_save(&(KmVector){0}, path);
    case 2: return km_array_save(&(KmArray){0}, path);
    case 3: return km_sp_matrix_save(&(KmSpMatrix){0}, path);
    case 4: return km_tp_matrix_save(&(KmTpMatrix){0}, path);
    case 5: return km_sparse_matrix_save(&(KmSparseMatrix){0}, path);
    case 6: return km_cu_matrix_save(&(KmCuMatrix){0}, path);
    case 7: return km_cu_vector_save(&(KmCuVector){0}, path);
    case 8: return km_cu_array_save(&(KmCuArray){0}, path);
    case 9: return km_cu_sp_matrix_save(&(KmCuSpMatrix){0}, path);
    case 10: return km_cu_tp_matrix_save(&(KmCuTpMatrix){0}, path);
    default: return km_cu_sparse_matrix_save(&(KmCuSparseMatrix){0}, path);
  }
}

START_TEST(save_fails_until_the_error_is_cleared) {
  write_test_text("model", "old");
  cause_shape_error();
  ck_assert_int_eq(save_empty_object(_i, "new"), KM_ERR_SHAPE);
  ck_fails(save_empty_object(_i, "model"), KM_ERR_SHAPE, "not cleared");
  ck_file_equals("model", "old");
  ck_assert_int_eq(count_files("*") + count_files(".kmat-*"), 1);
  ck_ok(save_empty_object(_i, "model"));
  ck_assert_str_ne(read_test_file("model").data, "old");
}
END_TEST

static const char *const specifiers[] = {"ark:a", "ark,p:a", "ark,scp:a,s", "ark,scp:a,| cat > s"};

START_TEST(close_fails_after_an_uncleared_error) {
  ck_ok(write_version("ark,scp:a,s", "old"));
  KmWriter *writer = open_table(specifiers[_i]);
  ck_ok(km_write_word(writer, "new0", "new"));
  cause_shape_error();
  ck_fails(km_writer_close(writer), KM_ERR_SHAPE, "km_matrix_resize");
  ck_assert_str_eq(read_version("scp:s"), "old");
}
END_TEST

START_TEST(no_entry_reaches_a_stream_after_an_uncleared_error) {
  write_test_text("targets", "k target\n");
  write_test_text("target", "");
  KmWriter *writer = open_table(_i ? "scp:targets" : "ark:| cat > target");
  cause_shape_error();
  ck_assert_int_eq(km_compressed_write(&(KmCompressedMatrix){0}, writer, "k"), KM_ERR_SHAPE);
  ck_fails(km_write_int(writer, "k", 1), KM_ERR_SHAPE, "not cleared");
  ck_fails(km_writer_close(writer), KM_ERR_SHAPE, "not cleared");
  ck_file_equals("target", "");
}
END_TEST

START_TEST(a_handled_failure_does_not_prevent_a_commit) {
  KmMatrix matrix = {0};
  ck_assert_int_eq(km_matrix_load(&matrix, "absent"), KM_ERR_IO);
  ck_ok(write_version("ark:a", "new"));
  ck_assert_str_eq(read_version("ark:a"), "new");
}
END_TEST

/* A GPU checks the indexes after the call has returned. Case 1 saves a host object, so only the
 * commit waits for that check. */
START_TEST(save_fails_after_a_deferred_error) {
  KmCuMatrix source = {0}, result = {0};
  KmCuArray indexes = {0};
  ck_ok(km_cu_matrix_resize(&source, 2, 2, KM_SET_ZERO));
  ck_ok(km_cu_matrix_resize(&result, 2, 2, KM_SET_ZERO));
  ck_ok(km_cu_array_resize(&indexes, 2, KM_SET_ZERO));
  ck_ok(km_cu_array_add(&indexes, 7));
  write_test_text("model", "old");
  km_cu_matrix_copy_rows(&result, &source, &indexes);
  for (int attempt = 0; attempt < 2; attempt++) {
    const KmStatus status =
        _i ? km_matrix_save(&(KmMatrix){0}, "model") : km_cu_matrix_save(&result, "model");
    ck_assert_int_eq(status, KM_ERR_RANGE);
    ck_file_equals("model", "old");
  }
  ck_assert_int_eq(km_error(), KM_ERR_RANGE);
  km_clear_error();
  ck_ok(km_cu_matrix_save(&source, "model"));
  km_cu_matrix_free(&source);
  km_cu_matrix_free(&result);
  km_cu_array_free(&indexes);
}
END_TEST

/* Each letter writes that key. The write is rejected if the letter is in upper case. */
static const struct {
  const char *specifier, *calls, *expected;
} rejections[] = {{"ark:a", "aBc", "old"},
                  {"ark:a", "aBBbc", "a w\nb w\nc w\n"},
                  {"ark:a", "Abac", "b w\na w\nc w\n"},
                  {"ark:a", "ABa", "old"},
                  {"ark:a", "ABb", "old"},
                  {"ark:a", "AaBc", "old"},
                  {"ark,p:a", "aBc", "a w\nc w\n"}};

START_TEST(close_fails_if_a_rejected_entry_is_missing) {
  write_test_text("a", "old");
  KmWriter *writer = open_table(rejections[_i].specifier);
  for (const char *call = rejections[_i].calls; *call; call++) {
    const bool is_valid = *call >= 'a';
    const char key[] = {(char)(is_valid ? *call : *call - 'A' + 'a'), '\0'};
    ck_assert_int_eq(km_write_word(writer, key, is_valid ? "w" : "two words"),
                     is_valid ? KM_OK : KM_ERR_ARGUMENT);
  }
  const bool is_committed = strcmp(rejections[_i].expected, "old") != 0;
  ck_assert_int_eq(km_writer_close(writer), is_committed ? KM_OK : KM_ERR_ARGUMENT);
  ck_file_equals("a", rejections[_i].expected);
}
END_TEST

START_TEST(a_model_with_a_rejected_object_is_not_committed) {
  write_test_text("model", "old");
  KmWriter *writer;
  ck_ok(km_writer_open(&writer, "model", nullptr));
  ck_assert_int_eq(km_write_word(writer, nullptr, "two words"), KM_ERR_ARGUMENT);
  ck_ok(km_write_word(writer, nullptr, "</Model>"));
  ck_fails(km_writer_close(writer), KM_ERR_ARGUMENT, "whitespace");
  ck_file_equals("model", "old");
}
END_TEST

void add_error_tests(TCase *tests) {
  tcase_add_loop_test(tests, save_fails_after_a_deferred_error, 0, 2);
  if (on_gpu()) return;
  tcase_add_loop_test(tests, save_fails_until_the_error_is_cleared, 0, SAVE_FUNCTION_COUNT);
  tcase_add_loop_test(tests, close_fails_after_an_uncleared_error, 0, COUNT_OF(specifiers));
  tcase_add_loop_test(tests, no_entry_reaches_a_stream_after_an_uncleared_error, 0, 2);
  tcase_add_test(tests, a_handled_failure_does_not_prevent_a_commit);
  tcase_add_loop_test(tests, close_fails_if_a_rejected_entry_is_missing, 0, COUNT_OF(rejections));
  tcase_add_test(tests, a_model_with_a_rejected_object_is_not_committed);
}
