/* Compares sums and broadcasts, bit for bit, with a sequential loop over every rank's values. */
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ranks.h"

constexpr int SUM = -1;

typedef struct Case {
  int64_t rows, cols;
  KmDtype dtype;
  int root; /* or SUM */
  int variant;
} Case;

static bool is_single_precision(KmDtype dtype) { return dtype == KM_F32 || dtype == KM_C64; }

/* The magnitudes vary enough for the order of addition to affect the sum. */
static double generate_value(int source_rank, int64_t i) {
  const uint64_t bits = (uint64_t)(i * 7 + source_rank + 1) * 0x9E3779B97F4A7C15U;
  return (double)(int64_t)bits / (double)(1U << (bits >> 20 & 31));
}

static double compute_expected(const Case *t, int64_t i) {
  const bool has_float_components = is_single_precision(t->dtype);
  double sum = 0;
  for (int r = 0; r < rank_count; r++) {
    if (t->root != SUM && t->root != r) continue;
    sum = has_float_components ? (float)sum + (float)generate_value(r, i)
                               : sum + generate_value(r, i);
  }
  return sum;
}

/* Fills or checks a matrix whose rows begin with `margin` elements outside the operand. */
static void fill_or_check(const Case *t, KmMatrix *m, int64_t margin, bool is_filling) {
  const bool has_float_components = is_single_precision(t->dtype);
  const int64_t component_count = (int64_t)km_dtype_size(t->dtype) / (has_float_components ? 4 : 8);
  for (int64_t r = 0, offset = 0, i = 0; r < m->rows; r++) {
    for (int64_t c = 0; c < m->cols * component_count; c++, offset++) {
      const double x = c < margin * component_count ? rank
                       : is_filling                 ? generate_value(rank, i++)
                                                    : compute_expected(t, i++);
      if (!is_filling) {
        EXPECT((has_float_components ? ((float *)m->data)[offset] : ((double *)m->data)[offset]) ==
               x);
      } else if (has_float_components) {
        ((float *)m->data)[offset] = (float)x;
      } else {
        ((double *)m->data)[offset] = x;
      }
    }
  }
}

static KmStatus run_on_host(const Case *t, KmMatrix x) {
  if (t->rows != 1) {
    return t->root == SUM ? km_mpi_sum_matrix(&x, WORLD)
                          : km_mpi_broadcast_matrix(&x, t->root, WORLD);
  }
  KmVector v = km_matrix_row(&x, 0);
  return t->root == SUM ? km_mpi_sum_vector(&v, WORLD)
                        : km_mpi_broadcast_vector(&v, t->root, WORLD);
}

static KmStatus run_on_device(const Case *t, KmCuMatrix x) {
  if (t->rows != 1) {
    return t->root == SUM ? km_mpi_sum_cu_matrix(&x, WORLD)
                          : km_mpi_broadcast_cu_matrix(&x, t->root, WORLD);
  }
  KmCuVector v = km_cu_matrix_row(&x, 0);
  return t->root == SUM ? km_mpi_sum_cu_vector(&v, WORLD)
                        : km_mpi_broadcast_cu_vector(&v, t->root, WORLD);
}

/* Adjacent ranks differ in stride, in using the host or the Cu API, or in both. */
static void run_case(const Case *t) {
  const int64_t margin = (t->variant + rank) & 1;
  KmMatrix m = {.dtype = t->dtype};
  OK(km_matrix_resize(&m, t->rows, margin + t->cols, KM_UNDEFINED));
  fill_or_check(t, &m, margin, true);
  if ((t->variant + rank) & 2) {
    KmCuMatrix cu = {.dtype = t->dtype};
    OK(km_cu_matrix_assign_from_host(&cu, &m, KM_NO_TRANS));
    OK(run_on_device(t, km_cu_matrix_col_range(&cu, margin, t->cols)));
    OK(km_cu_matrix_copy_to_host(&cu, &m, KM_NO_TRANS));
    km_cu_matrix_free(&cu);
  } else {
    OK(run_on_host(t, km_matrix_col_range(&m, margin, t->cols)));
  }
  fill_or_check(t, &m, margin, false);
  km_matrix_free(&m);
}

/* Uses two subcommunicators: the even ranks and the odd ranks. */
static void test_special_values(int64_t dim) {
  MPI_Comm subcommunicator;
  MPI_Comm_split(WORLD, rank % 2, 0, &subcommunicator);
  KmVector v = {.dtype = KM_F64};
  OK(km_vector_resize(&v, dim, KM_SET_ZERO));
  double *x = v.data;
  x[0] = -0.0, x[1] = rank < 2 ? INFINITY : -INFINITY, x[2] = rank % 2 ? NAN : 0x1p-1074;
  OK(km_mpi_sum_vector(&v, subcommunicator));
  const int count = (rank_count + 1 - rank % 2) / 2;
  EXPECT(x[0] == 0 && signbit(x[0]));
  EXPECT(count > 1 ? isnan(x[1]) : x[1] == INFINITY);
  EXPECT(rank % 2 ? isnan(x[2]) : x[2] == count * 0x1p-1074);
  km_vector_free(&v);
  MPI_Comm_free(&subcommunicator);
}

/* The operand is the last two columns, so that it is staged. */
static void test_16_bit_operands(KmDtype dtype) {
  KmMatrix m = {.dtype = dtype};
  OK(km_matrix_resize(&m, 2, 3, KM_UNDEFINED));
  OK(km_matrix_set_sequence(&m, rank, 1));
  KmMatrix x = km_matrix_col_range(&m, 1, 2);
  OK(km_mpi_broadcast_matrix(&x, rank_count - 1, WORLD));
  FAILS(km_mpi_sum_matrix(&x, WORLD), KM_ERR_DTYPE, "f16");
  for (int i = 0; i < 6; i++)
    EXPECT(km_matrix_get(&m, i / 3, i % 3) == i + (i % 3 ? rank_count - 1 : rank));
  km_matrix_free(&m);
}

void test_collectives(void) {
  static const KmDtype dtypes[] = {KM_F32, KM_F64, KM_C64, KM_C128};
  static const int64_t shapes[][2] = {{0, 0}, {0, 40}, {3, 0},    {1, 0},   {1, 1},
                                      {7, 5}, {1, 99}, {3001, 1}, {67, 131}};
  for (size_t d = 0; d < sizeof dtypes / sizeof *dtypes; d++) {
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++) {
      for (int variant = 0; variant < 4; variant++) {
        run_case(&(Case){shapes[s][0], shapes[s][1], dtypes[d], SUM, variant});
        run_case(&(Case){shapes[s][0], shapes[s][1], dtypes[d], variant % rank_count, variant});
      }
    }
  }
  /* Several chunks: blocks of rows, and ranges within a row. */
  run_case(&(Case){1201, 1001, KM_F32, SUM, 1});
  run_case(&(Case){2, 524291, KM_F64, SUM, 3});
  run_case(&(Case){601, 1001, KM_F64, rank_count - 1, 2});
  test_16_bit_operands(KM_F16);
  test_16_bit_operands(KM_BF16);
  test_special_values(3);
  test_special_values(30000);
  OK(km_error());
}

/* Tests more than 2^31 elements in little memory: except for its tail, the vector is one block of
 * zeros that is mapped repeatedly. */
void test_long_vector(void) {
  constexpr int BLOCK = 4 << 20;
  constexpr int TAIL = 1000;
  const int64_t head = (int64_t)1 << 31, bytes = (head + TAIL) * 4;
  char *start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const int block = memfd_create("zeros", 0), access = PROT_READ | PROT_WRITE;
  EXPECT(start != MAP_FAILED && block >= 0 && ftruncate(block, BLOCK) == 0);
  for (int64_t offset = 0; offset < head * 4; offset += BLOCK) {
    EXPECT(mmap(start + offset, BLOCK, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, block, 0) !=
           MAP_FAILED);
  }
  float *tail = (float *)start + head;
  EXPECT(mprotect(tail, TAIL * sizeof *tail, access) == 0);
  for (int i = 0; i < TAIL; i++) tail[i] = (float)(i + rank);
  OK(km_mpi_sum_vector(KM_REF(km_vector_wrap(start, KM_F32, head + TAIL)), WORLD));
  for (int i = 0; i < TAIL; i++)
    EXPECT(2 * tail[i] == (float)(rank_count * (2 * i + rank_count - 1)));
  munmap(start, bytes);
  close(block);
}
