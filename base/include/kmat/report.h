/* For libraries built on kmat, whose failures should reach the user as kmat's own do. */
#ifndef KMAT_REPORT_H
#define KMAT_REPORT_H

#include <kmat/status.h>

KM_BEGIN_DECLS

/* Sets km_error_message() to "function: cause" and returns `status`. With `sticky` the failure also
 * goes to km_error() and the log; without, it is a must-use failure. KM_OK reports nothing. Either
 * text may be NULL, or part of an earlier message. */
KmStatus km_report_error(KmStatus status, bool sticky, const char *function, const char *cause);

KM_END_DECLS
#endif
