/* Upload, decoding and encoding of compressed features. */
#include "bin/bench/row.h"

typedef struct Operands {
  KmCompression method;
  KmMatrix host;
  KmCompressedMatrix host_codes;
  KmCuCompressedMatrix codes;
  KmCuMatrix x;
} Operands;

static void decode_then_upload(void *context) {
  Operands *o = context;
  km_compressed_copy_to_mat(&o->host_codes, &o->host, KM_NO_TRANS);
  km_cu_matrix_copy_from_host(&o->x, &o->host, KM_NO_TRANS);
}
static void upload_codes(void *context) {
  Operands *o = context;
  km_cu_matrix_copy_from_compressed(&o->x, &o->host_codes, KM_NO_TRANS);
}
static void decode_matrix(void *context) {
  Operands *o = context;
  km_cu_compressed_copy_to_mat(&o->codes, &o->x, KM_NO_TRANS);
}
static void encode_matrix(void *context) {
  Operands *o = context;
  km_compressed_copy_from_mat(&o->host_codes, &o->host, o->method);
}
static void quantize_matrix(void *context) {
  Operands *o = context;
  km_cu_compressed_quantize(&o->codes, &o->x, KM_CODEC_I16, 8, true);
}

typedef enum DeviceSupport { ALL_DEVICES, CPU_ONLY, GPU_ONLY } DeviceSupport;

typedef struct CodecCase {
  const char *name;
  void (*call)(void *);
  KmCompression method;
  DeviceSupport devices;
} CodecCase;

/* Returns the seconds per call, or 0 if the row is skipped. */
static double time_codec_case(const Bench *bench, const CodecCase *codec_case, Shape shape) {
  if (codec_case->devices == (bench->gpu ? CPU_ONLY : GPU_ONLY)) return 0;
  const double count = (double)shape.rows * (double)shape.cols;
  const double codes = count * (codec_case->method == KM_COMPRESS_TWO_BYTE ? 2 : 1);
  const double values = count * (double)km_dtype_size(bench->dtype);
  Row row = {codec_case->name, shape.rows, shape.cols};
  if (codec_case->devices == GPU_ONLY) {
    row.bus_bytes = codec_case->call == upload_codes ? codes : values;
  } else {
    row.bytes = codes + values;
  }
  if (!should_time_row(bench, &row)) return 0;

  BenchMatrix x = make_bench_matrix(bench, shape.rows, shape.cols);
  Operands o = {codec_case->method, {.dtype = bench->dtype}, .x = x.view};
  KmRng rng = km_rng(1);
  km_cu_matrix_set_randn(&o.x, &rng);
  km_cu_matrix_assign_to_host(&o.x, &o.host, KM_NO_TRANS);
  encode_matrix(&o);
  km_cu_compressed_assign_from_host(&o.codes, &o.host_codes);
  const double seconds = time_benchmark(bench, &row, codec_case->call, &o);
  km_cu_compressed_free(&o.codes);
  km_compressed_free(&o.host_codes);
  km_matrix_free(&o.host);
  km_cu_matrix_free(&x.storage);
  return seconds;
}

void run_codec_benchmarks(const Bench *bench) {
  static const Shape features[] = {{1000, 40}, {20000, 80}, {1000000, 40}};
  static const CodecCase codec_cases[] = {
      {"CM-host-decode-upload", decode_then_upload, KM_COMPRESS_SPEECH_FEATURE, GPU_ONLY},
      {"CM-upload-decode", upload_codes, KM_COMPRESS_SPEECH_FEATURE, GPU_ONLY},
      {"CM-decode", decode_matrix, KM_COMPRESS_SPEECH_FEATURE},
      {"CM-encode", encode_matrix, KM_COMPRESS_SPEECH_FEATURE, CPU_ONLY},
      {"CM2-decode", decode_matrix, KM_COMPRESS_TWO_BYTE},
      {"CM2-encode", encode_matrix, KM_COMPRESS_TWO_BYTE, CPU_ONLY},
      {"CM3-decode", decode_matrix, KM_COMPRESS_ONE_BYTE},
      {"I16-quantize", quantize_matrix, KM_COMPRESS_TWO_BYTE},
  };
  if (bench->suite != SUITE_ALL) return;
  const Shapes shapes = has_user_shapes(bench) ? bench->matrix_shapes : SHAPES_OF(features);
  for (int s = 0; s < shapes.count; s++) {
    double previous_seconds = 0;
    for (int j = 0; j < COUNT_OF(codec_cases); j++) {
      const double seconds = time_codec_case(bench, &codec_cases[j], shapes.items[s]);
      if (codec_cases[j].call == upload_codes && previous_seconds > 0 && seconds > 0) {
        print_row_detail(bench, "%.1fx the speed of decoding on the host",
                         previous_seconds / seconds);
      }
      previous_seconds = seconds;
    }
  }
}
