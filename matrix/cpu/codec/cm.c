/* CM kernels whose loops run down each column. */
#include "matrix/cpu/codec/cm.h"

#include <stdlib.h>

/* CM is column-major, so it passes through tiles that are transposed 4x4 elements at a time. */
constexpr int TILE_COLS = 16;
constexpr int TILE_ROWS = 256;
typedef float Float4 __attribute__((vector_size(16), aligned(4), may_alias));
typedef Real Real4 __attribute__((vector_size(4 * sizeof(Real)), aligned(4), may_alias));

KM_INLINE void transpose_4x4(Float4 v[4]) {
  const Float4 a = {v[0][0], v[1][0], v[0][1], v[1][1]}, b = {v[0][2], v[1][2], v[0][3], v[1][3]};
  const Float4 c = {v[2][0], v[3][0], v[2][1], v[3][1]}, d = {v[2][2], v[3][2], v[2][3], v[3][3]};
  v[0] = (Float4){a[0], a[1], c[0], c[1]};
  v[1] = (Float4){a[2], a[3], c[2], c[3]};
  v[2] = (Float4){b[0], b[1], d[0], d[1]};
  v[3] = (Float4){b[2], b[3], d[2], d[3]};
}

/* Copies between m(r, c) and columns[c * pitch + r]. */
KM_INLINE void copy_transposed(Real *m, int64_t stride, float *columns, int64_t pitch, int64_t rows,
                               int64_t cols, bool to_columns) {
  const int64_t aligned_rows = rows & ~3, aligned_cols = cols & ~3;
  for (int64_t r = 0; r < aligned_rows; r += 4) {
    for (int64_t c = 0; c < aligned_cols; c += 4) {
      Float4 v[4];
      for (int i = 0; i < 4; i++) {
        v[i] = to_columns ? __builtin_convertvector(*(Real4 *)(m + (r + i) * stride + c), Float4)
                          : *(Float4 *)(columns + (c + i) * pitch + r);
      }
      transpose_4x4(v);
      for (int i = 0; i < 4; i++) {
        if (to_columns) {
          *(Float4 *)(columns + (c + i) * pitch + r) = v[i];
        } else {
          *(Real4 *)(m + (r + i) * stride + c) = __builtin_convertvector(v[i], Real4);
        }
      }
    }
  }
  for (int64_t c = 0; c < cols; c++) {
    for (int64_t r = c < aligned_cols ? aligned_rows : 0; r < rows; r++) {
      if (to_columns) {
        columns[c * pitch + r] = (float)m[r * stride + c];
      } else {
        m[r * stride + c] = columns[c * pitch + r];
      }
    }
  }
}

/* Columns are short and their branches are unpredictable, so the last elements are processed as a
 * full vector of VECTOR_LENGTH, which overlaps the previous one. */
constexpr int VECTOR_LENGTH = 32;
typedef void (*ColumnFn)(float *restrict values, uint8_t *restrict bytes, int count, KmKnots knots);

KM_INLINE void process_column(float *values, uint8_t *bytes, int64_t rows, KmKnots knots,
                              ColumnFn run) {
  if (rows < VECTOR_LENGTH) run(values, bytes, (int)rows, knots);
  for (int64_t r = 0; rows >= VECTOR_LENGTH && r < rows; r += VECTOR_LENGTH) {
    const int64_t start = km_min(r, rows - VECTOR_LENGTH);
    run(values + start, bytes + start, VECTOR_LENGTH, knots);
  }
}

KM_INLINE void decode_bytes(float *restrict values, uint8_t *restrict bytes, int count,
                            KmKnots knots) {
  for (int i = 0; i < count; i++) values[i] = km_decode_byte(bytes[i], knots);
}

KM_INLINE void encode_bytes(float *restrict values, uint8_t *restrict bytes, int count,
                            KmKnots knots) {
  for (int i = 0; i < count; i++) bytes[i] = km_encode_byte(values[i], knots);
}

constexpr int TABLE_STRIDE = 256 + 8;
constexpr int MIN_TABLE_ROWS = 128;

/* Tabulates km_decode_byte between two knots that are `width` codes apart. Writes a multiple of 64
 * entries. */
KM_INLINE void fill_table(float *restrict table, float low, float high, int width) {
  for (int i = 0; i < (int)km_round_up(width, 64); i++)
    table[i] = (float)(low + km_multiply_unfused_f64(
                                 km_multiply_unfused(high - low, (float)(i + 1)), 1.0 / width));
}

KM_INLINE void look_up_codes(Real *restrict to, int64_t stride, const uint8_t *bytes, int64_t pitch,
                             const float *tables, int64_t rows, int cols) {
  for (int64_t r = 0; r < rows; r++, to += stride) {
#pragma GCC unroll 4
    for (int k = 0; k < cols; k++) to[k] = tables[k * TABLE_STRIDE + bytes[k * pitch + r]];
  }
}

/* For a long column, it is faster to decode all 256 codes once and look them up. */
static void decode_by_tables(const KmCodecContext *args, int64_t begin, int64_t end) {
  const KmDense *d = args->dense;
  const KmCompressedMatrix *c = args->codes;
  float tables[TILE_COLS * TABLE_STRIDE];
  for (int64_t first = 0; first < d->cols; first += TILE_COLS) {
    const int64_t cols = km_min(TILE_COLS, d->cols - first);
    for (int64_t k = 0; k < cols; k++) {
      const KmKnots knots =
          km_decode_knots(get_anchors(c, args->col + first + k), c->min, c->range);
      float *table = tables + k * TABLE_STRIDE;
      table[0] = km_decode_byte(0, knots);
      fill_table(table + 1, knots.p0, knots.p1, 64);
      fill_table(table + 65, knots.p1, knots.p2, 128);
      fill_table(table + 193, knots.p2, knots.p3, 63);
    }
    for (int64_t r = begin; r < end; r += 64) {
      const int64_t rows = km_min(64, end - r);
      for (int64_t k = 0, n; k < cols; k += n) {
        Real *to = get_row(d, r) + first + k;
        const uint8_t *bytes = get_column_codes(c, args->col + first + k) + args->row + r;
        n = cols - k < 4 ? 1 : 4;
        if (n == 4) {
          look_up_codes(to, d->stride, bytes, c->rows, tables + k * TABLE_STRIDE, rows, 4);
        } else {
          look_up_codes(to, d->stride, bytes, c->rows, tables + k * TABLE_STRIDE, rows, 1);
        }
      }
    }
  }
}

void VARIANT(km_decode_cm)(const void *context, int64_t begin, int64_t end) {
  const KmCodecContext *args = context;
  if (end - begin >= MIN_TABLE_ROWS) {
    const int64_t block_count = km_ceil_div(end - begin, 2048),
                  rows = km_ceil_div(end - begin, block_count);
    for (int64_t r = begin; r < end; r += rows) decode_by_tables(args, r, km_min(r + rows, end));
    return;
  }
  const KmDense *d = args->dense;
  const KmCompressedMatrix *c = args->codes;
  float tile[TILE_COLS][TILE_ROWS + 16];
  for (int64_t r = begin; r < end; r += TILE_ROWS) {
    const int64_t rows = km_min(TILE_ROWS, end - r);
    for (int64_t first = 0; first < d->cols; first += TILE_COLS) {
      const int64_t cols = km_min(TILE_COLS, d->cols - first);
      for (int64_t k = 0; k < cols; k++) {
        const KmKnots knots =
            km_decode_knots(get_anchors(c, args->col + first + k), c->min, c->range);
        process_column(tile[k], get_column_codes(c, args->col + first + k) + args->row + r, rows,
                       knots, decode_bytes);
      }
      copy_transposed(get_row(d, r) + first, d->stride, tile[0], TILE_ROWS + 16, rows, cols, false);
    }
  }
}

/* Quantization is monotonic, so the codes of the quartiles are the quartiles of the codes. They are
 * found one bit at a time by counting, which vectorizes, unlike sorting. `codes` is padded to a
 * multiple of VECTOR_LENGTH with INT16_MAX. */
constexpr int COUNT_CHUNK_SIZE = 1024 * VECTOR_LENGTH;

static void find_quartiles(const int16_t *codes, int64_t padded, const int64_t ranks[2],
                           int found[2]) {
  found[0] = found[1] = 0;
  for (int bit = CODE_BIAS; bit > 0; bit >>= 1) {
    const int16_t low = (int16_t)(found[0] + bit - CODE_BIAS),
                  high = (int16_t)(found[1] + bit - CODE_BIAS);
    int64_t below_low = 0, below_high = 0;
    for (int64_t start = 0; start < padded; start += COUNT_CHUNK_SIZE) {
      const int count = (int)km_min(COUNT_CHUNK_SIZE, padded - start) & -VECTOR_LENGTH;
      uint16_t low_count = 0, high_count = 0;
#pragma GCC unroll 2
      for (int i = 0; i < count; i++) {
        low_count += codes[start + i] < low;
        high_count += codes[start + i] < high;
      }
      below_low += low_count;
      below_high += high_count;
    }
    found[0] += -(below_low <= ranks[0]) & bit;
    found[1] += -(below_high <= ranks[1]) & bit;
  }
}

static void choose_anchors(const KmCompressedMatrix *c, float *restrict column,
                           int16_t *restrict codes, uint16_t *anchors) {
  const int64_t rows = c->rows, padded = km_round_up(rows, VECTOR_LENGTH);
  const float min = c->min, range = c->range;
  for (int64_t r = rows; r < padded; r++) column[r] = column[0];
  for (int64_t r = 0; r < padded; r++) {
    codes[r] = (int16_t)(km_encode_linear(column[r], min, range, 65535) - CODE_BIAS);
  }
  int16_t min_value = INT16_MAX, max_value = INT16_MIN;
  for (int64_t r = 0; r < padded; r++) {
    min_value = codes[r] < min_value ? codes[r] : min_value;
    max_value = codes[r] > max_value ? codes[r] : max_value;
  }
  for (int64_t r = rows; r < padded; r++) codes[r] = INT16_MAX;
  int selected[KM_ANCHORS] = {min_value + CODE_BIAS, 0, 0, max_value + CODE_BIAS};
  const int64_t ranks[2] = {get_anchor_rank(1, rows), get_anchor_rank(2, rows)};
  find_quartiles(codes, padded, ranks, selected + 1);
  for (int k = 0, previous = -1; k < KM_ANCHORS; previous = anchors[k++]) {
    anchors[k] = separate_anchor(k, selected[k], previous);
  }
}

void VARIANT(km_encode_cm)(const void *context, int64_t begin, int64_t end) {
  const KmCodecContext *args = context;
  const KmDense *d = args->dense;
  const KmCompressedMatrix *c = args->codes;
  const int64_t rows = d->rows, pitch = km_round_up(rows, VECTOR_LENGTH) + 16;
  const int64_t block_cols = km_min(TILE_COLS, end - begin);
  float *columns = aligned_alloc(64, (block_cols + 1) * pitch * sizeof(float));
  if (!columns) {
    __atomic_store_n(args->out_of_memory, true, __ATOMIC_RELAXED);
    return;
  }
  for (int64_t first = begin; first < end; first += block_cols) {
    const int64_t cols = km_min(block_cols, end - first);
    copy_transposed(get_row(d, 0) + first, d->stride, columns, pitch, rows, cols, true);
    for (int64_t k = 0; k < cols; k++) {
      float *column = columns + k * pitch;
      choose_anchors(c, column, (int16_t *)(columns + block_cols * pitch),
                     get_anchors(c, first + k));
      const KmKnots knots = km_decode_knots(get_anchors(c, first + k), c->min, c->range);
      process_column(column, get_column_codes(c, first + k), rows, knots, encode_bytes);
    }
  }
  free(columns);
}
