#include "matrix/io/stream/permissions.h"

#include <endian.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "matrix/io/stream/failure.h"

static const char acl_attribute[] = "system.posix_acl_access";

typedef struct AttributeBuffers {
  union {
    char value[XATTR_SIZE_MAX];
    struct {
      struct posix_acl_xattr_header header;
      struct posix_acl_xattr_entry entries[XATTR_SIZE_MAX / sizeof(struct posix_acl_xattr_entry)];
    } acl;
  };
  char names[XATTR_LIST_MAX];
} AttributeBuffers;

/* Members of the old group now count as others, and the new group must not get the old one's
 * rights. The kernel orders the ACL_OTHER entry last. */
static void restrict_acl(struct posix_acl_xattr_entry *entries, size_t entry_count) {
  uint16_t group_rights = UINT16_MAX;
  for (size_t i = 0; i < entry_count; i++) {
    const int tag = le16toh(entries[i].e_tag);
    if (tag == ACL_GROUP_OBJ || tag == ACL_MASK) group_rights &= entries[i].e_perm;
    if (tag == ACL_GROUP_OBJ) entries[i].e_perm = 0;
    if (tag == ACL_OTHER) entries[i].e_perm &= group_rights;
  }
}

static mode_t restrict_mode(mode_t mode) {
  const mode_t common_rights = mode & mode >> 3 & S_IRWXO;
  return (mode & S_IRWXU) | common_rights << 3 | common_rights;
}

static KmStatus copy_access_rights(int fd, const char *path, mode_t mode, bool has_same_group,
                                   AttributeBuffers *buffers) {
  const ssize_t size = getxattr(path, acl_attribute, buffers->value, sizeof buffers->value);
  if (size > 0) {
    const size_t entry_count = (size - sizeof buffers->acl.header) / sizeof *buffers->acl.entries;
    if (!has_same_group) restrict_acl(buffers->acl.entries, entry_count);
    /* Setting the ACL also sets the mode. */
    if (fsetxattr(fd, acl_attribute, buffers->value, size, 0) == 0) return KM_OK;
    return KM_FAIL_ERRNO("copy the ACL");
  }
  if (size < 0 && errno != ENODATA && errno != ENOTSUP && errno != ENOENT) {
    return KM_FAIL_ERRNO("read the ACL");
  }
  if (fgetxattr(fd, acl_attribute, nullptr, 0) > 0 && fremovexattr(fd, acl_attribute) != 0) {
    return KM_FAIL_ERRNO("remove the ACL inherited from the directory");
  }
  /* File systems without modes, such as FAT, reject this call. */
  fchmod(fd, has_same_group ? mode & ACCESSPERMS : restrict_mode(mode));
  return KM_OK;
}

/* Copies those that this process may set. Other attributes, such as security.capability, apply to
 * the old contents only. */
static void copy_attributes(int fd, const char *path, bool has_same_group,
                            AttributeBuffers *buffers) {
  const ssize_t list_size = listxattr(path, buffers->names, sizeof buffers->names);
  for (ssize_t i = 0; i < list_size; i += (ssize_t)strlen(buffers->names + i) + 1) {
    const char *name = buffers->names + i;
    const bool is_copied = !strncmp(name, "user.", 5) || !strcmp(name, "security.selinux") ||
                           (has_same_group && !strcmp(name, "system.nfs4_acl"));
    if (!is_copied) continue;
    const ssize_t size = getxattr(path, name, buffers->value, sizeof buffers->value);
    if (size >= 0) fsetxattr(fd, name, buffers->value, size, 0);
  }
}

KmStatus km_copy_permissions(int fd, const char *path, const struct stat *info) {
  AttributeBuffers *buffers = malloc(sizeof *buffers);
  if (!buffers) return KM_FAIL(KM_ERR_MEMORY, "cannot allocate %zu bytes", sizeof *buffers);
  const bool has_same_group =
      fchown(fd, info->st_uid, info->st_gid) == 0 || fchown(fd, -1, info->st_gid) == 0;
  const KmStatus status = copy_access_rights(fd, path, info->st_mode, has_same_group, buffers);
  if (status == KM_OK) copy_attributes(fd, path, has_same_group, buffers);
  free(buffers);
  return status;
}
