/* Carries a file's access rights over to its replacement. */
#ifndef KM_MATRIX_IO_STREAM_PERMISSIONS_H
#define KM_MATRIX_IO_STREAM_PERMISSIONS_H

#include <kmat/status.h>
#include <sys/stat.h>

/* Copies the owner, group, mode, ACL and user attributes of `path`, whose status is `info`, to
 * `fd`. If the group cannot be copied, the rights are reduced so that no group gains access. */
KmStatus km_copy_permissions(int fd, const char *path, const struct stat *info);

#endif
