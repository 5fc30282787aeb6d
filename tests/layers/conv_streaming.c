/* A recorded convolution with a state, on chunks of changing lengths, against one whole pass. */
#include "tests/layers/conv_cases.h"

constexpr int STREAM_COUNT = 2;
constexpr int MAX_CHUNK_ROWS = 8;

/* Each is causal, and its streams have a multiple of `stride` rows. */
static const ConvCase cases[] = {{12, 1, 1, 41, 1, 1, 40, 0, {2, {60, 50}}},
                                 {5, 1, 1, 4, 1, 33, 99, 0, {2, {110, 3}}},
                                 {1, 16, 8, 3, 2, 1, 1, 0, {2, {40, 22}}},
                                 {2, 16, 16, 3, 1, 2, 4, 0, {2, {30, 31}}},
                                 {1, 3, 20, 4, 2, 1, 3, 0, {2, {24, 30}}}};

typedef struct Stream {
  TestOperand x, dst, state;
  KmCuSegments segments, dst_segments;
  KmCuConvWeights weights;
  KmCuConv1d options;
} Stream;

static void convolve_chunk(void *user) {
  Stream *stream = user;
  ck_ok(km_cu_matrix_apply_conv1d_prepared(MATRIX_OF(stream->dst), MATRIX_OF(stream->x),
                                           &stream->weights, &stream->options));
}

static void open_stream(Stream *stream, ConvOperands *conv, Variant variant) {
  const ConvCase *shape = &conv->shape;
  const int32_t dst_rows = MAX_CHUNK_ROWS / shape->stride;
  const int64_t cols = conv->x.values.cols;
  *stream = (Stream){draw_operand(variant, STREAM_COUNT * MAX_CHUNK_ROWS, cols, 0, 0),
                     draw_operand(variant, STREAM_COUNT * dst_rows, conv->dst.values.cols, 0, 0),
                     draw_operand(variant, STREAM_COUNT * shape->left_padding, cols, 0, 0)};
  stream->options = (KmCuConv1d){
      shape->stride, shape->dilation,   shape->left_padding,   0,
      shape->groups, &stream->segments, &stream->dst_segments, MATRIX_OF(stream->state)};
  ck_ok(km_cu_segments_assign(&stream->segments, (int32_t[]){MAX_CHUNK_ROWS, MAX_CHUNK_ROWS}, 2));
  ck_ok(km_cu_segments_assign(&stream->dst_segments, (int32_t[]){dst_rows, dst_rows}, 2));
  ck_ok(km_cu_conv_weights_prepare(&stream->weights, MATRIX_OF(conv->w), shape->taps,
                                   &stream->options));
}

/* Runs the next chunk of each stream, and advances `positions`. */
static void check_chunk(Stream *stream, KmGraph *graph, const ConvOperands *conv,
                        int32_t positions[STREAM_COUNT]) {
  const ConvCase *shape = &conv->shape;
  int32_t lengths[STREAM_COUNT], dst_lengths[STREAM_COUNT];
  for (int i = 0, row = 0; i < STREAM_COUNT; i++) {
    const int32_t remaining = (shape->batch.lengths[i] - positions[i]) / shape->stride;
    const int32_t length = (int32_t)draw_below(MAX_CHUNK_ROWS / shape->stride + 1);
    dst_lengths[i] = length < remaining ? length : remaining;
    lengths[i] = dst_lengths[i] * shape->stride;
    for (int t = 0; t < lengths[i]; t++, row++) {
      memcpy(&AT(stream->x, row, 0), &AT(conv->x, shape->batch.starts[i] + positions[i] + t, 0),
             (size_t)conv->x.values.cols * sizeof(double));
    }
  }
  store_values(&stream->x);
  ck_ok(km_cu_segments_set_lengths(&stream->segments, lengths, STREAM_COUNT));
  ck_ok(km_cu_segments_set_lengths(&stream->dst_segments, dst_lengths, STREAM_COUNT));
  ck_ok(km_graph_replay(graph));
  load_values(&stream->dst), load_values(&stream->state);
  for (int i = 0, row = 0; i < STREAM_COUNT; positions[i] += lengths[i], i++) {
    for (int t = 0; t < dst_lengths[i]; t++, row++) {
      for (int64_t c = 0; c < conv->dst.values.cols; c++) {
        const ConvSum sum = compute_conv_sum(conv, i, positions[i] / shape->stride + t, c);
        assert_element(&stream->dst, row, c, sum.value, 4 * sum.magnitude, "dst");
      }
    }
  }
}

START_TEST(chunks_match_one_pass) {
  Variant variant = get_variant(_i);
  variant.is_cu = true, variant.is_mixed = false;
  seed_random((uint64_t)_i + 600);
  for (int i = 0; i < COUNT_OF(cases); i++) {
    describe_case(variant, "streaming case %d", i);
    ConvOperands conv;
    Stream stream;
    KmGraph graph = {0};
    create_conv_operands(&conv, cases[i], variant, false);
    open_stream(&stream, &conv, variant);
    ck_ok(km_graph_record(&graph, convolve_chunk, &stream));
    ck_ok(km_cu_matrix_set(MATRIX_OF(stream.state), 0));
    for (int32_t positions[STREAM_COUNT] = {0};
         positions[0] + positions[1] < conv.shape.batch.row_count;) {
      check_chunk(&stream, &graph, &conv, positions);
    }
    km_graph_free(&graph);
    km_cu_conv_weights_free(&stream.weights);
    km_cu_segments_free(&stream.segments), km_cu_segments_free(&stream.dst_segments);
    DESTROY_OPERANDS(&stream.x, &stream.dst, &stream.state);
    destroy_conv_operands(&conv);
  }
}
END_TEST

START_TEST(an_empty_chunk_flushes_the_state) {
  float state_values[] = {1, 2}, taps[] = {100, 10, 1}, outputs[1];
  KmMatrix state = km_matrix_wrap(state_values, KM_F32, 2, 1, 1), x = {0};
  KmMatrix dst = km_matrix_wrap(outputs, KM_F32, 1, 1, 1);
  ck_ok(km_matrix_resize(&x, 0, 1, KM_SET_ZERO));
  ck_ok(
      km_matrix_apply_conv1d(&dst, &x, KM_REF(km_matrix_wrap(taps, KM_F32, 1, 3, 3)),
                             &(KmConv1d){.left_padding = 2, .right_padding = 1, .state = &state}));
  ck_assert(outputs[0] == 120 && state_values[0] == 1 && state_values[1] == 2);
}
END_TEST

void add_streaming_tests(TCase *tests) {
  tcase_add_loop_test(tests, chunks_match_one_pass, 0, VARIANT_COUNT);
  tcase_add_test(tests, an_empty_chunk_flushes_the_state);
}
