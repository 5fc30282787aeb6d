/* Matrices and vectors without brackets, as numpy.savetxt and spreadsheets write them. */
#include "tests/io/support.h"

static const char *const accepted[][2] = {
    {"1,2,3\n4,5,6\n", "1 2 3;4 5 6"},
    {"1.000000000000000000e+00 -2.5e-01\nnan -inf", "1 -0.25;nan -inf"},
    {"# a, b; c\n#\n  1   2 # first\n\n  3 \t 4\n# end\n", "1 2;3 4"},
    {"\xEF\xBB\xBF"
     "1\t2\r\n3\t4\r\n",
     "1 2;3 4"},
    {"1; 2\r3 ;4\r", "1 2;3 4"},
    {"1,\t2\n3,\t4\n", "1 2;3 4"},
    {"\"1.5\",\"2\"\n\"3\",\"4\"\n", "1.5 2;3 4"},
    {"1,2,,\n3,4,,\n,,,\n", "1 2;3 4"},
    {"# v1.0\n1,5;2\n-3,125;4,0E+01\n", "1.5 2;-3.125 40"},
    {"0,125\t2\n", "0.125 2"},
    {"\"1,5\",2\n3,4\n", "1.5 2;3 4"},
    {"NaN\n+2\n.5\n", "nan;2;0.5"},
};

START_TEST(delimited_text_loads_from_files_and_pipes) {
  write_test_text("t", accepted[_i][0]);
  KmMatrix m = {.dtype = KM_F64};
  ck_ok(km_matrix_load(&m, "t"));
  ck_assert_str_eq(format_matrix(&m), accepted[_i][1]);
  km_matrix_free(&m);
  write_test_text("s", "a t\nb cat t |\n");
  char expected[100];
  snprintf(expected, sizeof expected, "a=%s|b=%s|", accepted[_i][1], accepted[_i][1]);
  ck_assert_str_eq(format_table("scp:s", KM_ALLOW_SCP_COMMANDS), expected);
}
END_TEST

static const char *const rejected[][2] = {
    {"1,2,3\n4,5\n", "line 2 has 2 numbers; expected 3"},
    {"1,,3\n4,,6\n", "line 1, column 2 is empty"},
    {"1\t\t3\n\t5\t6\n", "line 1, column 2 is empty"},
    {",0,1\n0,5,6\n", "line 1, column 1 is empty"},
    {"1,2\n,\n3,4\n", "line 2, column 1 is empty"},
    {"1,2\n#N/A,3\n", "line 2, column 1: \"#N/A\""},
    {"1,2\r\n\r\n3,4%\r\n", "line 3, column 2: \"4%\""},
    {"x,y\n1,2\n", "header row with \"# \""},
    {"\"x\",\"y\"\n1,2\n", "header row with \"# \""},
    {"1,234;5\n6;7,000\n", "comma in \"1,234\" is ambiguous"},
    {"1,5;2.5\n3;4\n", "ambiguous"},
    {"1,2;3,4\n", "ambiguous"},
    {"1,2;\n3,4;\n", "ambiguous"},
    {"1 2\n3,5 4\n", "ambiguous"},
    {"1.234,5;2\n3;4\n", "\"1.234,5\" is not a number"},
    {"1,5 2,5\n", "\"5 2\" is not a number"},
    {"1,\u22122\n", "\"\u22122\" is not a number; expected a number such as -1234.5"},
    {"1e39,1\n", "too large for a float"},
    {"# only a comment\n", "no numbers"},
    {"1 [ 2 3 ]\n", "an archive; name it as ark:FILE"},
};

START_TEST(ambiguous_delimited_text_is_rejected) {
  write_test_text("t", rejected[_i][0]);
  ck_fails(km_matrix_load(&(KmMatrix){0}, "t"), KM_ERR_FORMAT, rejected[_i][1]);
}
END_TEST

START_TEST(a_vector_is_one_row_or_one_column) {
  KmVector v = {0};
  write_test_text("t", _i ? "1\n2\n3\n" : "1,2,3\n");
  ck_ok(km_vector_load(&v, "t"));
  ck_assert_str_eq(format_matrix(KM_REF(km_matrix_wrap(v.data, KM_F32, 1, v.dim, v.dim))), "1 2 3");
  write_test_text("t", "1,2\n3,4\n");
  ck_fails(km_vector_load(&v, "t"), KM_ERR_FORMAT, "matrix of shape 2x2");
  km_vector_free(&v);
}
END_TEST

START_TEST(a_column_of_integers_loads_as_an_array) {
  KmArray a = {0};
  write_test_text("t", "7\r\n-1\r\n3\r\n");
  ck_ok(km_array_load(&a, "t"));
  ck_assert_int_eq(a.dim, 3);
  ck_assert_int_eq(memcmp(a.data, (int32_t[]){7, -1, 3}, 3 * sizeof(int32_t)), 0);
  write_test_text("t", "7\n1 2\n");
  ck_fails(km_array_load(&a, "t"), KM_ERR_FORMAT, "one integer on each line");
  km_array_free(&a);
}
END_TEST

START_TEST(an_offset_inside_text_is_not_a_matrix) {
  write_test_text("t", "1 2\n3 4\n");
  ck_fails(km_matrix_load(&(KmMatrix){0}, "t:4"), KM_ERR_FORMAT, "the '[' of a matrix");
}
END_TEST

void add_delimited_tests(TCase *tests) {
  tcase_add_loop_test(tests, delimited_text_loads_from_files_and_pipes, 0, COUNT_OF(accepted));
  tcase_add_loop_test(tests, ambiguous_delimited_text_is_rejected, 0, COUNT_OF(rejected));
  tcase_add_loop_test(tests, a_vector_is_one_row_or_one_column, 0, 2);
  tcase_add_test(tests, a_column_of_integers_loads_as_an_array);
  tcase_add_test(tests, an_offset_inside_text_is_not_a_matrix);
}
