/* Kaldi's file of a diagonal GMM, for gmm-score and gmm-train. */
#ifndef DIAG_GMM_H
#define DIAG_GMM_H

#include <kmat/kmat.h>

/* A row or an element for each component, whose weighted log-likelihood at x is
 * gconst + means_invvars . x - inv_vars . x^2 / 2. */
typedef struct DiagGmm {
  KmCuVector gconsts, weights;
  KmCuMatrix means_invvars, inv_vars;
} DiagGmm;

/* Each program defines this. It exits on a failure. */
static void check_status(KmStatus status);

static inline DiagGmm read_diag_gmm(const char *name, KmDtype dtype) {
  DiagGmm gmm = {{.dtype = dtype}, {.dtype = dtype}, {.dtype = dtype}, {.dtype = dtype}};
  KmReader *file;
  check_status(km_reader_open(&file, name, KM_ALLOW_COMMANDS));
  check_status(km_reader_skip_to(file, "<GCONSTS>"));
  check_status(km_cu_vector_read(&gmm.gconsts, file));
  check_status(km_reader_expect(file, "<WEIGHTS>"));
  check_status(km_cu_vector_read(&gmm.weights, file));
  check_status(km_reader_expect(file, "<MEANS_INVVARS>"));
  check_status(km_cu_matrix_read(&gmm.means_invvars, file));
  check_status(km_reader_expect(file, "<INV_VARS>"));
  check_status(km_cu_matrix_read(&gmm.inv_vars, file));
  check_status(km_reader_expect(file, "</DiagGMM>"));
  check_status(km_reader_close(file));
  return gmm;
}

static inline void write_diag_gmm(const DiagGmm *gmm, KmWriter *file) {
  check_status(km_write_word(file, NULL, "<DiagGMM>"));
  check_status(km_write_word(file, NULL, "<GCONSTS>"));
  check_status(km_cu_vector_write(&gmm->gconsts, file, NULL));
  check_status(km_write_word(file, NULL, "<WEIGHTS>"));
  check_status(km_cu_vector_write(&gmm->weights, file, NULL));
  check_status(km_write_word(file, NULL, "<MEANS_INVVARS>"));
  check_status(km_cu_matrix_write(&gmm->means_invvars, file, NULL));
  check_status(km_write_word(file, NULL, "<INV_VARS>"));
  check_status(km_cu_matrix_write(&gmm->inv_vars, file, NULL));
  check_status(km_write_word(file, NULL, "</DiagGMM>"));
}

static inline void free_diag_gmm(DiagGmm *gmm) {
  km_cu_vector_free(&gmm->gconsts);
  km_cu_vector_free(&gmm->weights);
  km_cu_matrix_free(&gmm->means_invvars);
  km_cu_matrix_free(&gmm->inv_vars);
}

#endif
