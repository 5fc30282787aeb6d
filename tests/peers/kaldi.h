/* Calls Kaldi's functions through the catalog's interface. */
#ifndef KM_TESTS_PEERS_KALDI_H
#define KM_TESTS_PEERS_KALDI_H

#include <kmat/kmat.h>

KM_BEGIN_DECLS

#include "bin/catalog/catalog.h"

bool has_kaldi_call(const char *name);
/* Takes operands of the host API. */
double run_kaldi_call(const Operation *operation, KmDtype dtype, Call *call);

KM_END_DECLS
#endif
