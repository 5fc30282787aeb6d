/* An invalid argument on one rank fails on every rank, changes nothing, and leaves the ranks able
 * to continue. */
#include "ranks.h"

static bool is_last_rank;

static bool message_names_last_rank(void) {
  char text[32];
  snprintf(text, sizeof text, ": rank %d: ", rank_count - 1);
  return strstr(km_error_message(), text);
}

#define FAILS_ON_LAST_RANK(call, status, text) \
  (EXPECT((call) == (status)), EXPECT(message_names_last_rank()), FAILS(status, status, text))

static void test_invalid_operands(KmCuMatrix *m) {
  KmCuMatrix freed = {0}, invalid = km_cu_matrix_row_range(m, 9, 9);
  OK(km_cu_matrix_resize(&freed, m->rows, m->cols, KM_SET_ZERO));
  KmCuMatrix stale = km_cu_matrix_row_range(&freed, 0, m->rows);
  km_cu_matrix_free(&freed);
  FAILS_ON_LAST_RANK(km_mpi_sum_cu_matrix(is_last_rank ? nullptr : m, WORLD), KM_ERR_ARGUMENT,
                     "null pointer");
  FAILS_ON_LAST_RANK(km_mpi_sum_cu_matrix(is_last_rank ? &invalid : m, WORLD), KM_ERR_ARGUMENT,
                     "invalid view");
  FAILS_ON_LAST_RANK(km_mpi_broadcast_cu_matrix(is_last_rank ? &stale : m, 0, WORLD),
                     KM_ERR_ARGUMENT, "freed");
  FAILS_ON_LAST_RANK(km_mpi_broadcast_cu_matrix(m, is_last_rank ? rank_count : 0, WORLD),
                     KM_ERR_ARGUMENT, "expected a rank from 0");
  FAILS_ON_LAST_RANK(km_mpi_sum_vector(is_last_rank ? nullptr : &(KmVector){0}, WORLD),
                     KM_ERR_ARGUMENT, "null pointer");
  FAILS_ON_LAST_RANK(km_mpi_sum_cu_vector(&(KmCuVector){.dim = is_last_rank}, WORLD),
                     KM_ERR_ARGUMENT, "no storage");
  FAILS_ON_LAST_RANK(km_mpi_sum_matrix(&(KmMatrix){.dtype = is_last_rank ? KM_I32 : KM_F32}, WORLD),
                     KM_ERR_DTYPE, "");
  FAILS(km_mpi_sum_cu_matrix(m, MPI_COMM_NULL), KM_ERR_ARGUMENT, "MPI_COMM_NULL");
}

static void test_mismatches(KmCuMatrix *m) {
  KmCuMatrix reshaped = km_cu_matrix_reshape(m, m->cols, m->rows), doubles = {.dtype = KM_F64};
  OK(km_cu_matrix_assign(&doubles, m, KM_NO_TRANS));
  EXPECT(km_mpi_sum_cu_matrix(is_last_rank ? &reshaped : m, WORLD) == KM_ERR_SHAPE);
  FAILS(km_error(), KM_ERR_SHAPE, "km_mpi_sum_cu_matrix: x has 2 to 3 rows");
  FAILS(km_mpi_broadcast_cu_matrix(is_last_rank ? &(KmCuMatrix){0} : m, 0, WORLD), KM_ERR_SHAPE,
        "0 to 2");
  FAILS(km_mpi_sum_cu_matrix(is_last_rank ? &doubles : m, WORLD), KM_ERR_DTYPE,
        "f32 on some ranks and f64 on others");
  FAILS(km_mpi_broadcast_cu_matrix(m, is_last_rank, WORLD), KM_ERR_ARGUMENT,
        "root is 0 on some ranks and 1 on others");
  FAILS(is_last_rank ? km_mpi_broadcast_cu_matrix(m, 0, WORLD) : km_mpi_sum_cu_matrix(m, WORLD),
        KM_ERR_ARGUMENT, "some ranks call a sum and some a broadcast");
  FAILS(is_last_rank ? km_mpi_agree(KM_OK, WORLD) : km_mpi_share_machine(nullptr, WORLD),
        KM_ERR_ARGUMENT, "expected the same call on all ranks");
  km_cu_matrix_free(&doubles);
}

static KmStatus agree_with_failure(void) {
  return km_mpi_agree(km_report_error(KM_ERR_FORMAT, false, "custom", "100%s wrong"), WORLD);
}

static void test_agreement(KmCuMatrix *m) {
  OK(km_mpi_agree(KM_OK, WORLD));
  FAILS_ON_LAST_RANK(is_last_rank ? agree_with_failure() : km_mpi_agree(KM_OK, WORLD),
                     KM_ERR_FORMAT, "custom: 100%s wrong");
  FAILS_ON_LAST_RANK(is_last_rank ? agree_with_failure() : km_mpi_sum_cu_matrix(m, WORLD),
                     KM_ERR_FORMAT, "custom: 100%s wrong");
  FAILS(agree_with_failure(), KM_ERR_FORMAT, "rank 0: custom");
  if (is_last_rank) km_cu_matrix_resize(m, -1, -1, KM_SET_ZERO), km_cu_matrix_scale(nullptr, 1);
  FAILS_ON_LAST_RANK(km_mpi_agree(KM_OK, WORLD), KM_ERR_SHAPE, "km_cu_matrix_resize");
  FAILS_ON_LAST_RANK(km_mpi_share_machine(is_last_rank ? "unknown" : nullptr, WORLD),
                     KM_ERR_ARGUMENT, "unknown");
}

/* The table has two entries, whose files do not exist. */
static void test_shards(void) {
  const char *name = "scp:printf 'a gone\\nb gone\\n' |";
  KmReader *table;
  OK(km_mpi_reader_open_table(&table, name, KM_KIND_MATRIX, KM_ALLOW_COMMANDS, WORLD));
  int entry = rank;
  for (const char *key; (key = km_reader_next(table)); entry += rank_count)
    EXPECT(*key == 'a' + entry);
  EXPECT(entry >= 2);
  OK(km_reader_close(table));
  FAILS_ON_LAST_RANK(km_mpi_reader_open_table(&table, is_last_rank ? "scp:missing.scp" : name,
                                              KM_KIND_MATRIX, KM_ALLOW_COMMANDS, WORLD),
                     KM_ERR_IO, "missing.scp");
  EXPECT(!table);
  FAILS_ON_LAST_RANK(km_mpi_reader_open_table(is_last_rank ? nullptr : &table, name, KM_KIND_MATRIX,
                                              KM_ALLOW_COMMANDS, WORLD),
                     KM_ERR_ARGUMENT, "null pointer");
}

/* A graph cannot record a transfer: of the sum's input, or of the broadcast's result. */
static KmStatus transfer_statuses[2];

static void run_transfers(void *m) {
  transfer_statuses[0] = km_mpi_sum_cu_matrix(m, WORLD);
  transfer_statuses[1] = km_mpi_broadcast_cu_matrix(m, 0, WORLD);
}

static void test_failed_transfers(KmCuMatrix *m) {
  KmGraph graph = {0};
  if (is_last_rank) {
    EXPECT(km_graph_record(&graph, run_transfers, m) != KM_OK);
  } else {
    run_transfers(m);
  }
  EXPECT(transfer_statuses[0] == KM_ERR_UNSUPPORTED && transfer_statuses[1] == KM_ERR_UNSUPPORTED);
  km_clear_error();
}

void test_errors(void) {
  is_last_rank = rank == rank_count - 1;
  KmCuMatrix m = {0};
  OK(km_cu_matrix_resize(&m, 2, 3, KM_UNDEFINED));
  OK(km_cu_matrix_set(&m, 1));
  test_invalid_operands(&m);
  if (rank_count > 1) test_mismatches(&m);
  if (rank_count > 1 && km_cu_matrix_device(&m) >= 0) test_failed_transfers(&m);
  test_agreement(&m);
  test_shards();
  OK(km_mpi_sum_cu_matrix(&m, WORLD));
  EXPECT(km_cu_matrix_sum(&m) == 6 * rank_count);
  km_cu_matrix_free(&m);
}
