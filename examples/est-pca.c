/* Estimates a PCA transform, as Kaldi's est-pca --normalize-mean=true does. Its rows are the
 * leading eigenvectors of the features' covariance, and its last column subtracts their mean.
 *
 *   est-pca 40 ark:spliced.ark transform.mat */
#include <kmat/kmat.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: est-pca DIM FEATURES OUT\n"
    "FEATURES is a table, such as scp:feats.scp. OUT gets an affine transform with DIM rows.\n"
    "KMAT_DEVICE=auto|cpu|gpu|N chooses the device.\n";

#define FAIL(...) (fprintf(stderr, "est-pca: " __VA_ARGS__), exit(1))

static void check_status(KmStatus status) {
  if (status != KM_OK) FAIL("%s\n", km_error_message());
}

typedef struct Stats {
  int64_t frames;
  KmCuVector sum;
  KmCuSpMatrix scatter;
} Stats;

static void accumulate_stats(Stats *stats, const char *specifier) {
  KmReader *table;
  KmCuMatrix feats = {.dtype = KM_F64};
  check_status(km_reader_open_table(&table, specifier, KM_KIND_MATRIX, KM_ALLOW_COMMANDS));
  for (const char *key; (key = km_reader_next(table));) {
    check_status(km_cu_matrix_read(&feats, table));
    if (feats.rows == 0) continue;
    if (stats->frames == 0) {
      check_status(km_cu_vector_resize(&stats->sum, feats.cols, KM_SET_ZERO));
      check_status(km_cu_sp_matrix_resize(&stats->scatter, feats.cols, KM_SET_ZERO));
    }
    if (feats.cols != stats->sum.dim) {
      FAIL("%s has %lld columns; expected %lld, as in the preceding entries\n", key,
           (long long)feats.cols, (long long)stats->sum.dim);
    }
    check_status(km_cu_vector_add_row_sum_mat(&stats->sum, 1, &feats, 1));
    check_status(km_cu_sp_matrix_add_mat2(&stats->scatter, 1, &feats, KM_TRANS, 1));
    stats->frames += feats.rows;
  }
  check_status(km_reader_close(table));
  km_cu_matrix_free(&feats);
}

/* Overwrites the statistics with the mean and the covariance. */
static void estimate_transform(KmCuMatrix *transform, Stats *stats, int64_t dim) {
  KmCuVector *mean = &stats->sum, variances = {.dtype = KM_F64}, offset = {.dtype = KM_F64};
  KmCuMatrix vectors = {.dtype = KM_F64};
  const int64_t width = mean->dim;
  km_cu_vector_scale(mean, 1 / (double)stats->frames);
  km_cu_sp_matrix_scale(&stats->scatter, 1 / (double)stats->frames);
  km_cu_sp_matrix_add_vec2(&stats->scatter, -1, mean);
  km_cu_vector_resize(&variances, width, KM_UNDEFINED);
  km_cu_matrix_resize(&vectors, width, width, KM_UNDEFINED);
  check_status(km_cu_sp_matrix_eig(&stats->scatter, &variances, &vectors));

  const KmCuMatrix leading = km_cu_matrix_col_range(&vectors, 0, dim);
  km_cu_vector_resize(&offset, dim, KM_UNDEFINED);
  km_cu_vector_add_mat_vec(&offset, -1, &leading, KM_TRANS, mean, 0);
  km_cu_matrix_resize(transform, dim, width + 1, KM_UNDEFINED);
  km_cu_matrix_copy_from_mat(KM_REF(km_cu_matrix_col_range(transform, 0, width)), &leading,
                             KM_TRANS);
  km_cu_matrix_copy_col_from_vec(transform, &offset, width);
  fprintf(stderr, "est-pca: %lld frames; kept %g of a variance of %g\n", (long long)stats->frames,
          km_cu_vector_sum(KM_REF(km_cu_vector_range(&variances, 0, dim))),
          km_cu_vector_sum(&variances));
  km_cu_vector_free(&variances);
  km_cu_vector_free(&offset);
  km_cu_matrix_free(&vectors);
  check_status(km_error());
}

int main(int argc, char **argv) {
  char *end = NULL;
  const long long dim = argc == 4 ? strtoll(argv[1], &end, 10) : 0;
  if (dim < 1 || *end) {
    fputs(usage, stderr);
    return 2;
  }
  Stats stats = {.sum.dtype = KM_F64, .scatter.dtype = KM_F64};
  KmCuMatrix transform = {0};
  accumulate_stats(&stats, argv[2]);
  if (stats.frames == 0) FAIL("%s has no frames\n", argv[2]);
  if (dim > stats.sum.dim)
    FAIL("DIM is %lld; expected at most the feature dimension, %lld\n", dim,
         (long long)stats.sum.dim);
  estimate_transform(&transform, &stats, dim);
  check_status(km_cu_matrix_save(&transform, argv[3]));
  km_cu_matrix_free(&transform);
  km_cu_vector_free(&stats.sum);
  km_cu_sp_matrix_free(&stats.scatter);
  return 0;
}
