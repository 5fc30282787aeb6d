/* safetensors tables: reading, writing, shards, invalid headers and the programs. */
#include "tests/io/support.h"

#define ENTRY(name, type, shape, offsets) \
  "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static void write_tensor_file(const char *path, const char *header, const void *data, size_t size) {
  const uint64_t length = strlen(header);
  FILE *file = fopen(path, "w");
  ck_assert_ptr_nonnull(file);
  ck_assert(fwrite(&length, sizeof length, 1, file) == 1 && fputs(header, file) >= 0);
  ck_assert(fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static KmReader *open_tensors(const char *specifier) {
  KmReader *table;
  ck_ok(km_reader_open_table(&table, specifier, KM_KIND_MATRIX, KM_ALLOW_COMMANDS));
  return table;
}

static void find_tensor(KmReader *table, const char *name) {
  bool found;
  ck_ok(km_reader_find(table, name, &found));
  ck_assert_msg(found, "no tensor %s", name);
}

/* The header's order differs from that of the data, and only "bytes" is aligned. */
static void write_mixed_file(const char *path) {
  write_tensor_file(
      path,
      "{" ENTRY("cube", "F16", "2,1,2", "3,11") "," ENTRY("bytes", "I8", "3", "0,3") ","
      "\"__metadata__\":{\"format\":\"pt\"}," ENTRY("a scalar", "F32", "", "11,15") ","
      ENTRY("brain", "BF16", "1,2", "15,19") "," ENTRY("empty", "F64", "0,3,2", "19,19") "}",
      LITERAL("\7\xF8\11" "\0\x3C\0\x40\0\x42\0\x44" "\0\0\xC0\x3F" "\x80\x3F\0\xC0"));
}
#define MIXED_ENTRIES "bytes=7 -8 9|cube=1 2;3 4|a scalar=1.5|brain=1 -2|empty=|"

START_TEST(a_file_from_the_python_package_is_read) {
  ck_assert_str_eq(format_table("safetensors:" FIXTURE("model.safetensors"), 0),
                   "ids=-1 2|kernel=0 1 2;3 4 5|bias=0.5 -2|mask=1 0|");
}
END_TEST

static const char *const mixed_specifiers[] = {"safetensors:m", "safetensors:cat m |",
                                               "safetensors,bg:m", "safetensors,p:m"};

START_TEST(unaligned_tensors_are_read_sequentially) {
  write_mixed_file("m");
  ck_assert_str_eq(format_table(mixed_specifiers[_i], KM_ALLOW_COMMANDS), MIXED_ENTRIES);
}
END_TEST

START_TEST(tensors_are_found_by_name_and_read_as_any_kind) {
  write_mixed_file("m");
  KmReader *table = open_tensors(mixed_specifiers[_i]);
  KmVector vector = {0};
  KmArray array = {0};
  int rank;
  const int64_t *dims;
  for (int pass = 0; pass < 2; pass++) {
    find_tensor(table, "a scalar");
    ck_assert_str_eq(format_entry(table), "1.5");
    ck_assert_str_eq(format_entry(table), "1.5");
    ck_ok(km_reader_get_tensor_shape(table, &rank, &dims));
    ck_assert_int_eq(rank, 0);
    find_tensor(table, "cube");
    ck_ok(km_reader_get_tensor_shape(table, &rank, &dims));
    ck_assert(rank == 3 && dims[0] == 2 && dims[1] == 1 && dims[2] == 2);
    ck_ok(km_vector_read(&vector, table));
    ck_assert(vector.dim == 4 && km_vector_get(&vector, 3) == 4);
    ck_fails(km_array_read(&array, table), KM_ERR_DTYPE, "dtype F16; expected an integer");
    ck_fails(km_read_int(table, &(int32_t){0}), KM_ERR_ARGUMENT, "expected a matrix");
    ck_assert_str_eq(format_entry(table), "1 2;3 4");
    find_tensor(table, "bytes");
    ck_ok(km_array_read(&array, table));
    ck_assert(array.dim == 3 && ((const int32_t *)array.data)[1] == -8);
    ck_assert_str_eq(format_entry(table), "7 -8 9");
  }
  bool found;
  ck_ok(km_reader_find(table, "__metadata__", &found));
  ck_assert(!found);
  KmWords metadata;
  ck_ok(km_reader_get_metadata(table, &metadata));
  ck_assert(metadata.count == 2 && !strcmp(metadata.items[1], "pt"));
  ck_ok(km_reader_close(table));
  km_vector_free(&vector);
  km_array_free(&array);
}
END_TEST

START_TEST(readers_share_the_tensors) {
  write_mixed_file("m");
  for (int shard_index = 0; shard_index < 2; shard_index++) {
    KmReader *table;
    ck_ok(km_reader_open_table_share(&table, "safetensors:m", KM_KIND_MATRIX, 0, shard_index, 2));
    bool found;
    if (_i) {
      ck_ok(km_reader_find(table, "brain", &found));
      ck_assert_int_eq(found, shard_index);
    } else {
      ck_assert_pstr_eq(km_reader_next(table), shard_index ? "cube" : "bytes");
      ck_assert_pstr_eq(km_reader_next(table), shard_index ? "brain" : "a scalar");
    }
    ck_ok(km_reader_close(table));
  }
}
END_TEST

START_TEST(written_bytes_are_aligned_and_follow_the_format) {
  const KmWriteOptions options = {.flags = KM_ALLOW_COMMANDS};
  KmWriter *writer;
  ck_ok(km_writer_open_table(&writer, _i ? "safetensors:| cat > m" : "safetensors:m", &options));
  const KmVector half = km_vector_wrap((uint16_t[]){0x3C00}, KM_F16, 1);
  const KmMatrix strided = km_matrix_wrap((float[]){1, NAN, 2, NAN}, KM_F32, 2, 1, 2);
  const KmArray array = km_array_wrap_i64((int64_t[]){-2}, 1);
  ck_ok(km_writer_set_metadata(writer, "a", "\"b\""));
  ck_ok(km_vector_write(&half, writer, "h 1"));
  ck_ok(km_matrix_write(&strided, writer, "m"));
  ck_ok(km_array_write(&array, writer, "i"));
  ck_ok(km_writer_set_tensor_shape(writer, "m", 3, (int64_t[]){1, 2, 1}));
  ck_ok(km_writer_set_tensor_shape(writer, "i", 0, nullptr));
  ck_ok(km_writer_close(writer));
  const char header[] =
      "{\"__metadata__\":{\"a\":\"\\\"b\\\"\"}," ENTRY("h 1", "F16", "1", "16,18") "," ENTRY(
          "m", "F32", "1,2,1", "8,16") "," ENTRY("i", "I64", "", "0,8") "}";
  char padded[256];
  snprintf(padded, sizeof padded, "%-*s", (int)(strlen(header) + 7) / 8 * 8, header);
  write_tensor_file("expected", padded,
                    LITERAL("\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\0\0\x80\x3F\0\0\0\x40\0\x3C"));
  ck_same_files("m", "expected");
}
END_TEST

static const KmDtype float_dtypes[] = {KM_F32, KM_F64, KM_C64, KM_F16, KM_BF16};

/* The larger matrix exceeds the output buffer. */
START_TEST(finite_values_round_trip_through_the_selected_device) {
  const KmDtype dtype = float_dtypes[_i / 2];
  KmMatrix expected = {.dtype = dtype}, actual = {.dtype = dtype};
  KmCuMatrix device_matrix = {.dtype = dtype};
  ck_ok(km_matrix_resize(&expected, _i % 2 ? 601 : 3, 500, KM_UNDEFINED));
  const size_t bytes = expected.rows * expected.cols * km_dtype_size(dtype);
  uint64_t state = 1;
  /* The mask clears an exponent bit in every dtype. */
  for (size_t i = 0; i < bytes; i++)
    ((char *)expected.data)[i] = (char)(generate_random_bits(&state) & 0xBF);
  for (int pass = 0; pass < 2; pass++) {
    KmWriter *writer;
    ck_ok(km_writer_open_table(&writer, "safetensors:m", nullptr));
    ck_ok(pass ? km_cu_matrix_write(&device_matrix, writer, "w")
               : km_matrix_write(&expected, writer, "w"));
    ck_ok(km_writer_close(writer));
    KmReader *table = open_tensors("safetensors:m");
    find_tensor(table, "w");
    ck_ok(pass ? km_matrix_read(&actual, table) : km_cu_matrix_read(&device_matrix, table));
    ck_ok(km_reader_close(table));
  }
  ck_assert(actual.rows == expected.rows && actual.cols == expected.cols);
  ck_assert(memcmp(actual.data, expected.data, bytes) == 0);
  km_matrix_free(&expected);
  km_matrix_free(&actual);
  km_cu_matrix_free(&device_matrix);
}
END_TEST

START_TEST(a_rejected_call_prevents_the_commit) {
  write_test_text("m", "old");
  KmWriter *writer;
  ck_ok(km_writer_open_table(&writer, "safetensors:m", nullptr));
  const KmVector v = km_vector_wrap((float[]){1, 2}, KM_F32, 2);
  ck_ok(km_vector_write(&v, writer, "v"));
  ck_fails(km_writer_set_tensor_shape(writer, "v", 1, (int64_t[]){3}), KM_ERR_SHAPE, "expected 2");
  ck_fails(km_writer_set_tensor_shape(writer, "v", 2, (int64_t[]){-1, -2}), KM_ERR_SHAPE, "dims");
  ck_fails(km_writer_set_tensor_shape(writer, "w", 0, nullptr), KM_ERR_ARGUMENT, "no tensor");
  ck_fails(km_vector_write(&v, writer, "v"), KM_ERR_ARGUMENT, "twice");
  ck_fails(km_vector_write(&v, writer, "__metadata__"), KM_ERR_ARGUMENT, "reserves");
  ck_fails(km_vector_write(&v, writer, "\xC0"), KM_ERR_ARGUMENT, "UTF-8");
  ck_fails(km_vector_write(&(KmVector){.dtype = KM_C128}, writer, "c"), KM_ERR_DTYPE, "c128");
  ck_fails(km_write_int(writer, "i", 1), KM_ERR_ARGUMENT, "expected a matrix");
  ck_fails(km_writer_close(writer), KM_ERR_SHAPE, "expected 2");
  ck_file_equals("m", "old");
  ck_assert_int_eq(count_files(), 1);
  ck_fails(km_writer_open_table(&writer, "safetensors,t:m", nullptr), KM_ERR_ARGUMENT, "b or p");
  ck_fails(km_writer_open_table(&writer, "ark,safetensors:m", nullptr), KM_ERR_ARGUMENT, "b or p");
}
END_TEST

/* Each file has 8 bytes of data. */
static const char *const invalid_headers[][2] = {
    {"{" ENTRY("a", "U8", "6", "0,6") "," ENTRY("b", "U8", "4", "4,8") "}", "overlaps"},
    {"{" ENTRY("a", "U8", "4", "4,8") "}", "leaves a gap"},
    {"{" ENTRY("a", "U8", "4000000000000", "0,4000000000000") "}", "truncated"},
    {"{" ENTRY("a", "U8", "4", "0,4") "}", "last tensor"},
    {"{" ENTRY("a", "F32", "3", "0,8") "}", "spans 8 bytes; expected 3 elements"},
    {"{" ENTRY("a", "F4", "17", "0,8") "}", "spans 8 bytes"},
    {"{" ENTRY("a", "F32", "4611686018427387905,2", "0,8") "}", "shape overflows"},
    {"{" ENTRY("a", "F32", "0,4294967296,4294967296", "0,0") "}", "shape overflows"},
    {"{" ENTRY("a", "F32", "-1,-2", "0,8") "}", "shape[0]"},
    {"{" ENTRY("a", "F32", "1,2.0", "0,8") "}", "shape[1]"},
    {"{" ENTRY("a", "F32", "2", "8,0") "}", "data_offsets is invalid"},
    {"{" ENTRY("a", "F32", "2", "0,8,9") "}", "data_offsets is invalid"},
    {"{" ENTRY("a", "", "2", "0,8") "}", "tensor \"a\": dtype is \"\""},
    {"{" ENTRY("a", "F32", "1", "0,4") "," ENTRY("a", "F32", "1", "4,8") "}", "duplicate"},
    {"{\"a\":1}", "dtype is missing"},
    {"{\"__metadata__\":{\"a\":1}}", "object of strings"},
    {"[]", "expected an object"},
    {"{", "not valid JSON"},
    {"", "not valid JSON"},
};

START_TEST(an_invalid_header_is_rejected) {
  write_tensor_file("m", invalid_headers[_i][0], LITERAL("12345678"));
  KmReader *table;
  ck_fails(km_reader_open_table(&table, "safetensors:m", KM_KIND_MATRIX, 0), KM_ERR_FORMAT,
           invalid_headers[_i][1]);
  ck_contains(format_table("safetensors:cat m |", KM_ALLOW_COMMANDS), invalid_headers[_i][1]);
}
END_TEST

START_TEST(an_oversized_or_truncated_file_is_rejected) {
  write_test_file("t", &(uint64_t){100000001}, 8);
  ck_contains(format_table("safetensors:t", 0), "100000001 bytes; expected at most 100000000");
  write_mixed_file("m");
  const Bytes file = read_test_file("m");
  for (size_t size = 1; size < file.size; size++) {
    write_test_file("t", file.data, size);
    ck_contains(format_table("safetensors:t", 0), "truncated");
  }
  ck_contains(format_table("safetensors:cat t |", KM_ALLOW_COMMANDS), "truncated");
  ck_contains(format_table("safetensors:cat m; exit 3 |", KM_ALLOW_COMMANDS), "status 3");
}
END_TEST

static const char *const indexes[][2] = {
    {"{\"metadata\":{},\"weight_map\":{\"z\":\"2\",\"cube\":\"1\",\"bytes\":\"2\"}}",
     "bytes=5|z=6|cube=1 2;3 4|"},
    {"{\"weight_map\":{\"z\":\"1\"}}", "tensor \"z\": shard \"1\": the shard does not contain"},
    {"{\"weight_map\":{\"z\":\"3\"}}", "shard \"3\": cannot open"},
    {"{\"weight_map\":{\"z\":\"../d/2\"}}", "expected a file beside the index"},
    {"{\"weight_map\":{\"z\":2}}", "expected a string"},
    {"{}", "weight_map is missing"},
};

START_TEST(an_index_selects_each_tensors_shard) {
  ck_assert_int_eq(run_program("mkdir d"), 0);
  write_mixed_file("d/1");
  write_tensor_file("d/2",
                    "{" ENTRY("bytes", "U8", "1", "0,1") "," ENTRY("z", "U8", "1", "1,2") "}",
                    LITERAL("\5\6"));
  write_test_text("d/index.json", indexes[_i][0]);
  ck_contains(format_table("safetensors:d/index.json", 0), indexes[_i][1]);
}
END_TEST

START_TEST(kmat_copy_keeps_types_shapes_and_metadata) {
  write_mixed_file("m");
  ck_assert_int_eq(run_program("kmat-copy safetensors:m safetensors:m && "
                               "kmat-copy --precision bfloat16 safetensors:m safetensors:b && "
                               "kmat-info safetensors:m | tr -s ' '"),
                   0);
  ck_file_equals(
      "out",
      "key form rows cols min max non-finite shape\nempty F64 0 6 - - 0 [0,3,2]\n"
      "a scalar F32 1 1 1.5 1.5 0 []\ncube F16 2 2 1 4 0 [2,1,2]\n"
      "brain BF16 1 2 -2 1 0 [1,2]\nbytes I8 1 3 -8 9 0 [3]\n(5 in all) 5 mixed -8 9 0\n");
  const char *header = read_test_file("b").data + 8;
  ck_contains(header, "\"__metadata__\":{\"format\":\"pt\"}");
  ck_contains(header, ENTRY("cube", "BF16", "2,1,2", "2,10"));
  ck_contains(header, ENTRY("bytes", "I8", "3", "14,17"));
  ck_contains(format_table("safetensors:b", 0), "cube=1 2;3 4|");
}
END_TEST

START_TEST(float8_tensors_are_listed_and_copied_but_not_decoded) {
  write_tensor_file("m", "{" ENTRY("w", "F8_E4M3", "2", "0,2") "}", LITERAL("ab"));
  KmReader *table = open_tensors("safetensors:m");
  find_tensor(table, "w");
  ck_contains(format_entry(table), "dtype F8_E4M3; expected real numbers of 16 bits or more");
  ck_assert_int_eq(km_reader_close(table), KM_ERR_DTYPE);
  ck_assert_int_eq(run_program("kmat-copy --precision float safetensors:m safetensors:c && "
                               "kmat-info safetensors:c | tr -s ' ' && tail -c 2 c"),
                   0);
  ck_contains(read_test_file("out").data, "w F8_E4M3 1 2 - - - [2]\n(1 in all) 1 2 - - 0\nab");
}
END_TEST

START_TEST(kmat_copy_converts_archives) {
  ck_assert_int_eq(run_program("kmat-copy ark:data/feats.ark safetensors:- | "
                               "kmat-copy safetensors:- ark:-"),
                   0);
  ck_same_files("out", "data/feats.ark");
}
END_TEST

void add_safetensors_tests(TCase *tests) {
  tcase_add_loop_test(tests, finite_values_round_trip_through_the_selected_device, 0,
                      2 * COUNT_OF(float_dtypes));
  if (on_gpu()) return;
  tcase_add_loop_test(tests, unaligned_tensors_are_read_sequentially, 0,
                      COUNT_OF(mixed_specifiers));
  tcase_add_loop_test(tests, tensors_are_found_by_name_and_read_as_any_kind, 0,
                      COUNT_OF(mixed_specifiers));
  tcase_add_test(tests, a_file_from_the_python_package_is_read);
  tcase_add_loop_test(tests, readers_share_the_tensors, 0, 2);
  tcase_add_loop_test(tests, written_bytes_are_aligned_and_follow_the_format, 0, 2);
  tcase_add_test(tests, a_rejected_call_prevents_the_commit);
  tcase_add_loop_test(tests, an_invalid_header_is_rejected, 0, COUNT_OF(invalid_headers));
  tcase_add_test(tests, an_oversized_or_truncated_file_is_rejected);
  tcase_add_loop_test(tests, an_index_selects_each_tensors_shard, 0, COUNT_OF(indexes));
  tcase_add_test(tests, kmat_copy_keeps_types_shapes_and_metadata);
  tcase_add_test(tests, float8_tensors_are_listed_and_copied_but_not_decoded);
  tcase_add_test(tests, kmat_copy_converts_archives);
}
