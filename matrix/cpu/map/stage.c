#include "matrix/cpu/map/stage.h"

#include "matrix/cpu/panel.h"
#include "matrix/formulas/convert.h"

static inline Real load_source_element(const KmMapSource *s, int64_t offset) {
  if (s->dtype == REAL_DTYPE) return ((const Real *)s->data)[offset];
  return km_load_element(s->data, s->dtype, offset);
}

KM_INLINE void convert_elements_of(KmMapSource s, KmDtype dtype, KmAccess access, Tile t, Real *dst,
                                   int64_t stride, Real fill_value) {
  s.dtype = dtype;
  s.access = access;
  for (int64_t r = 0; r < t.rows; r++) {
    for (int64_t c = 0; c < t.cols; c++) {
      const int64_t offset = km_get_source_offset(&s, t.r + r, t.c + c);
      dst[r * stride + c] = offset < 0 ? fill_value : load_source_element(&s, offset);
    }
  }
}

/* For a source that needs conversion and whose elements are not consecutive. */
KM_INLINE void convert_elements(KmMapSource s, KmAccess access, Tile t, Real *dst, int64_t stride,
                                Real fill_value) {
#define X(candidate)                                       \
  if (s.dtype == (candidate) && (candidate) != REAL_DTYPE) \
    convert_elements_of(s, candidate, access, t, dst, stride, fill_value);
  KM_EACH_REAL_DTYPE
#undef X
}

/* For a gather with a storage-only dtype. */
[[gnu::noinline]] static void convert_gathered(const KmMapSource *s, Tile t, Real *dst,
                                               int64_t stride, Real fill_value) {
  if (s->access != KM_ROW_INDEX) {
    convert_elements(*s, s->access, t, dst, stride, fill_value);
    return;
  }
  for (int64_t r = 0; r < t.rows; r++, dst += stride) {
    const int64_t offset = km_get_source_offset(s, t.r + r, t.c);
    if (offset >= 0) {
      km_load_elements(dst, s->data, s->dtype, offset, t.cols);
    } else {
      for (int64_t c = 0; c < t.cols; c++) dst[c] = fill_value;
    }
  }
}

/* Copies each row with two moves of `size` bytes, which may overlap. */
KM_INLINE void copy_ends(Real *dst, int64_t stride, const Real *src, int64_t src_stride, Tile t,
                         size_t size) {
  const int64_t last = t.cols - (int64_t)(size / sizeof(Real));
  for (int64_t r = 0; r < t.rows; r++) {
    memmove(dst + r * stride, src + r * src_stride, size);
    if (last) memmove(dst + r * stride + last, src + r * src_stride + last, size);
  }
}

/* Copies a block of the tile's size. */
static void copy_rows(Real *dst, int64_t stride, const Real *src, int64_t src_stride, Tile t) {
  if (t.cols >= LANES || t.cols >= 2 * QUAD) {
    for (int64_t r = 0; r < t.rows; r++) lanes_copy(dst + r * stride, src + r * src_stride, t.cols);
  } else if (t.cols >= QUAD) {
    copy_ends(dst, stride, src, src_stride, t, QUAD * sizeof(Real));
  } else if (t.cols >= 2) {
    copy_ends(dst, stride, src, src_stride, t, 2 * sizeof(Real));
  } else {
    for (int64_t r = 0; r < t.rows; r++) dst[r * stride] = src[r * src_stride];
  }
}

/* count >= 1. */
static inline void broadcast_value(Real *dst, Real value, int64_t count) {
  lanes_store(dst, lanes_broadcast(value), LANES);
  for (int64_t i = LANES; i < count; i += LANES)
    lanes_store(dst + i, lanes_broadcast(value), LANES);
}

static void stage_groups(const KmMapSource *source, Tile t, Real *dst, int64_t stride) {
  const KmMapSource s = {source->data, source->stride, .dtype = source->dtype};
  const int64_t size = source->cols.value;
  const KmQuotient start = km_divide(t.c, source->cols);
  for (int64_t r = t.r; r < t.r + t.rows; r++, dst += stride) {
    int64_t offset = r * s.stride + start.quotient, c = km_min(size - start.remainder, t.cols);
    broadcast_value(dst, load_source_element(&s, offset++), c);
    if (size <= LANES && s.dtype == REAL_DTYPE) {
#pragma GCC unroll 4
      for (; c < t.cols; c += size) broadcast_value(dst + c, ((const Real *)s.data)[offset++], 1);
    }
    for (; c < t.cols; c += size)
      broadcast_value(dst + c, load_source_element(&s, offset++), km_min(size, t.cols - c));
  }
}

static void stage_direct(const KmMapSource *s, Tile t, Real *dst, int64_t stride) {
  const int64_t src_stride = s->stride, origin = t.r * src_stride + t.c;
  if (s->dtype == REAL_DTYPE) {
    copy_rows(dst, stride, (const Real *)s->data + origin, src_stride, t);
    return;
  }
  if (src_stride == t.cols && stride == t.cols) t = (Tile){.rows = 1, .cols = t.rows * t.cols};
  for (int64_t r = 0; r < (src_stride ? t.rows : 1); r++)
    km_load_elements(dst + r * stride, s->data, s->dtype, origin + r * src_stride, t.cols);
  if (src_stride == 0)
    copy_rows(dst + stride, stride, dst, 0, (Tile){.rows = t.rows - 1, .cols = t.cols});
}

/* For a source that needs conversion. */
[[gnu::noinline]] static void transpose_through_buffer(const KmMapSource *s, Tile t, Real *dst,
                                                       int64_t stride) {
  alignas(64) Real buffer[MAX_TILE_ELEMENTS];
  stage_direct(s, (Tile){t.c, t.cols, t.r, t.rows}, buffer, t.rows);
  VARIANT(km_transpose_block)(dst, stride, buffer, t.rows, t.cols, t.rows);
}

static void stage_transposed(const KmMapSource *s, Tile t, Real *dst, int64_t stride) {
  if (s->dtype != REAL_DTYPE) {
    transpose_through_buffer(s, t, dst, stride);
    return;
  }
  const Real *origin = (const Real *)s->data + t.c * s->stride + t.r;
  VARIANT(km_transpose_block)(dst, stride, origin, s->stride, t.cols, t.rows);
}

static void stage_rows(const KmMapSource *s, Tile t, Real *dst, int64_t stride, Real fill_value) {
  constexpr int PREFETCH_DISTANCE = 16;
  constexpr int CACHE_LINE_ELEMENTS = 64 / sizeof(Real);
  const int64_t prefetch_cols = km_min(t.cols, 4 * CACHE_LINE_ELEMENTS), src_stride = s->stride;
  const uint64_t limit = s->rows.value;
  const int32_t *index = s->index + t.r;
  const Real *data = s->data;
  for (int64_t r = 0; r < t.rows; r++, dst += stride) {
    const uint64_t next_row =
                       r + PREFETCH_DISTANCE < t.rows ? (int64_t)index[r + PREFETCH_DISTANCE] : -1,
                   row = (int64_t)index[r];
    if (next_row < limit) {
      const Real *first = data + next_row * src_stride + t.c;
      for (int64_t c = 0; c < prefetch_cols; c += CACHE_LINE_ELEMENTS)
        __builtin_prefetch(first + c);
      __builtin_prefetch(first + prefetch_cols - 1);
    }
    if (row < limit) {
      lanes_copy(dst, data + row * src_stride + t.c, t.cols);
    } else {
      for (int64_t c = 0; c < t.cols; c++) dst[c] = fill_value;
    }
  }
}

/* Each index is loaded once for four rows. */
static void stage_cols(const KmMapSource *s, Tile t, Real *dst, int64_t stride, Real fill_value) {
  const int32_t *index = s->index + t.c;
  const uint64_t limit = s->cols.value;
  for (int64_t r = 0; r < t.rows; r += 4) {
    const Real *src[4];
    Real *row[4];
    for (int i = 0; i < 4; i++) {
      const int64_t tile_row = km_min(r + i, t.rows - 1);
      src[i] = limit ? (const Real *)s->data + (t.r + tile_row) * s->stride : nullptr;
      row[i] = dst + tile_row * stride;
    }
    for (int64_t c = 0; c < t.cols; c++) {
      const uint64_t col = (int64_t)index[c];
      if (__builtin_expect(col < limit, 1)) {
        for (int i = 0; i < 4; i++) row[i][c] = src[i][col];
      } else {
        for (int i = 0; i < 4; i++) row[i][c] = fill_value;
      }
    }
  }
}

/* Each output row consists of copies of source rows. The source row advances by one with each
 * output row, except where a splice clamps it or a tiling wraps it. */
static void stage_repeats(const KmMapSource *s, Tile t, Real *dst, int64_t stride) {
  const int64_t size = s->cols.value, source_rows = s->rows.value, src_stride = s->stride;
  const bool is_spliced = s->access == KM_SPLICED;
  KmQuotient col = km_divide(t.c, s->cols);
  for (int64_t c = 0; c < t.cols;
       c += size - col.remainder, col = (KmQuotient){col.quotient + 1, 0}) {
    const int64_t length = km_min(size - col.remainder, t.cols - c);
    const Real *src = (const Real *)s->data + col.remainder;
    int64_t row = is_spliced ? t.r + s->shift + (s->index ? s->index[col.quotient] : 0)
                             : km_divide(t.r, s->rows).remainder;
    for (int64_t r = 0, count; r < t.rows; r += count, row += count) {
      if (!is_spliced && row == source_rows) row = 0;
      const bool is_in_range = row >= 0 && row < source_rows;
      count = km_min(t.rows - r, is_in_range ? source_rows - row : row < 0 ? -row : t.rows);
      copy_rows(dst + r * stride + c, stride, src + km_clamp(row, 0, source_rows - 1) * src_stride,
                is_in_range ? src_stride : 0, (Tile){.rows = count, .cols = length});
    }
  }
}

KM_INLINE void broadcast_rows(const KmMapSource *s, Tile t, Real *dst, int64_t stride,
                              int register_count) {
  const Real *src = (const Real *)s->data + t.r;
  for (int64_t r = 0; r < t.rows; r++)
    broadcast_value(dst + r * stride, src[r], register_count * LANES);
}

static void stage_per_row(const KmMapSource *s, Tile t, Real *dst, int64_t stride) {
  switch (s->dtype == REAL_DTYPE && s->stride == 1 ? km_ceil_div(t.cols, LANES) : 0) {
    case 1: broadcast_rows(s, t, dst, stride, 1); break;
    case 2: broadcast_rows(s, t, dst, stride, 2); break;
    case 3: broadcast_rows(s, t, dst, stride, 3); break;
    case 4: broadcast_rows(s, t, dst, stride, 4); break;
    default:
      for (int64_t r = 0; r < t.rows; r++)
        broadcast_value(dst + r * stride, load_source_element(s, (t.r + r) * s->stride), t.cols);
  }
}

void VARIANT(km_stage_tile)(const KmMapSource *s, const Tile *t, Real *dst, int64_t stride,
                            Real fill_value) {
  /* The source of a gather has the dtype of dst. */
  if (km_is_storage_only(s->dtype) && s->access > KM_TRANSPOSED) {
    convert_gathered(s, *t, dst, stride, fill_value);
    return;
  }
  switch (s->access) {
    case KM_PER_ROW: stage_per_row(s, *t, dst, stride); break;
    case KM_GROUPED: stage_groups(s, *t, dst, stride); break;
    case KM_TRANSPOSED: stage_transposed(s, *t, dst, stride); break;
    case KM_ROW_INDEX: stage_rows(s, *t, dst, stride, fill_value); break;
    case KM_COL_INDEX: stage_cols(s, *t, dst, stride, fill_value); break;
    case KM_SPLICED:
    case KM_TILED: stage_repeats(s, *t, dst, stride); break;
    default: stage_direct(s, *t, dst, stride);
  }
}
