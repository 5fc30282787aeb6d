/* kmat-copy, kmat-info and gmm-score, run as a user runs them. */
#include "tests/io/support.h"

#define SCORE "gmm-score --context 1 --utt2spk data/utt2spk "

START_TEST(gmm_score_matches_kaldi) {
  ck_assert_int_eq(
      run_program(_i ? SCORE "ark:- data/transform.mat data/model.txt ark,t:- <data/feats.ark"
                     : SCORE "ark:data/feats.ark data/transform.mat data/model.dubm ark:-"),
      0);
  KmReader *output, *reference;
  KmVector actual = {0}, expected = {0};
  ck_ok(km_reader_open_table(&output, "ark:out", KM_KIND_VECTOR, 0));
  ck_ok(km_reader_open_table(&reference, "ark:data/loglikes.ark", KM_KIND_VECTOR, 0));
  for (const char *key; (key = km_reader_next(reference));) {
    ck_assert_pstr_eq(km_reader_next(output), key);
    ck_ok(km_vector_read(&actual, output) || km_vector_read(&expected, reference));
    ck_ok(km_vector_add_vec(&actual, -1, &expected, 1));
    ck_assert_double_le(km_vector_largest_abs_elem(&actual), 1e-3);
  }
  ck_ok(km_reader_close(output) || km_reader_close(reference));
  km_vector_free(&actual);
  km_vector_free(&expected);
}
END_TEST

static const char *const failures[][2] = {
    {SCORE "ark:missing data/transform.mat data/model.dubm ark:actual", "No such file"},
    {SCORE "'ark:head -c 2400 data/feats.ark |' data/transform.mat data/model.dubm ark:actual",
     "truncated"},
    {SCORE "--context 2 ark:data/feats.ark data/transform.mat data/model.dubm ark:actual",
     "--context"},
    {SCORE "ark:data/feats.ark data/b.htk data/model.dubm ark:actual", "gives 4 dimensions"},
    {SCORE "ark:data/feats.ark data/transform.mat data/transform.mat ark:actual", "no <GCONSTS>"},
    {SCORE "--utt2spk 'head -n 1 data/utt2spk |' ark:data/feats.ark data/transform.mat "
           "data/model.dubm ark:actual",
     "no speaker for b"},
    {"kmat-copy 'scp:echo a cat data/b.htk \\| |' ark:actual", "--allow-commands"},
    {"kmat-copy ark:data/sums.ark ark:actual", "--type"},
    {"kmat-copy 'cat data/b.htk; exit 3 |' actual", "status 3"},
    {"kmat-copy ark:data/feats.ark actual", "two tables"},
    {"kmat-copy --compress 8 data/b.htk actual", "1 to 7"},
    {"kmat-copy --type table data/b.htk actual", "matrix, packed, vector"},
    {"kmat-copy --compress auto data/b.htk actual.npy", "only Kaldi's formats"},
    {"kmat-info 'ark:head -c 2400 data/feats.ark |'", "key \"c\""},
};

START_TEST(a_failure_is_one_line_and_leaves_no_file) {
  ck_assert_int_ne(run_program(failures[_i][0]), 0);
  const Bytes message = read_test_file("err");
  ck_contains(message.data, failures[_i][1]);
  ck_assert_ptr_eq(strchr(message.data, '\n'), message.data + message.size - 1);
  ck_assert_int_eq(count_files(), 2);
}
END_TEST

static const char *const copies[][2] = {
    {"kmat-copy ark:- ark:- <data/stats.ark", "data/stats.ark"},
    {"kmat-copy ark:data/method1.ark ark:/dev/stdout", "data/decoded1.ark"},
    {"kmat-copy --compress one-byte ark:data/feats.ark ark:-", "data/method5.ark"},
    {"kmat-copy --digits 7 --type posterior ark:data/post.ark ark,t:-", "data/post.txt"},
    {"kmat-copy --digits 7 --type sparse-matrix ark:data/sparse.ark ark,t:-", "data/sparse.txt"},
    {"kmat-copy --precision float --form npy data/fortran_big_f8.npy -", "data/c_f4.npy"},
    {"kmat-copy --allow-commands 'scp:echo a cat data/b.htk \\| |' 'scp:echo a x.npy |' && "
     "kmat-copy --form htk x.npy -",
     "data/b.htk"},
    {"kmat-copy --precision double ark:data/feats.ark ark,t:- | kmat-copy ark:- ark:-",
     "data/feats.ark"},
};

START_TEST(kmat_copy_converts) {
  ck_assert_int_eq(run_program(copies[_i][0]), 0);
  ck_same_files("out", copies[_i][1]);
}
END_TEST

START_TEST(kmat_info_describes) {
  write_test_text("t", "a [ 1 nan ; -inf 4.5 ] b [ -2 0 ]");
  ck_assert_int_eq(run_program("kmat-info ark:t | tr -s ' '"), 0);
  ck_file_equals(
      "out",
      "key form rows cols min max non-finite\na text 2 2 1 4.5 2\nb text 1 2 -2 0 0\n(2 in "
      "all) 3 2 -2 4.5 2\n");
  ck_assert_int_eq(run_program("kmat-info --shapes ark:data/method1.ark | tr -s ' '"), 0);
  ck_contains(read_test_file("out").data, "a CM 40 13\nb CM2 4 13\n");
  ck_assert_int_eq(run_program("kmat-info"), 0);
  ck_contains(read_test_file("out").data, on_gpu() ? "GPU 0: " : "BLAS kernel: ");
}
END_TEST

void add_program_tests(TCase *tests) {
  tcase_add_loop_test(tests, gmm_score_matches_kaldi, 0, on_gpu() ? 1 : 2);
  tcase_add_test(tests, kmat_info_describes);
  if (on_gpu()) return;
  tcase_add_loop_test(tests, a_failure_is_one_line_and_leaves_no_file, 0, COUNT_OF(failures));
  tcase_add_loop_test(tests, kmat_copy_converts, 0, COUNT_OF(copies));
}
