/* A replacement has the access rights of the file that it replaces. */
#include <endian.h>
#include <errno.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "tests/commit/support.h"

static const char access_acl[] = "system.posix_acl_access";

typedef struct Acl {
  struct posix_acl_xattr_header header;
  struct posix_acl_xattr_entry entries[5];
} Acl;

static struct posix_acl_xattr_entry make_entry(int tag, int rights) {
  return (struct posix_acl_xattr_entry){htole16(tag), htole16(rights),
                                        htole32(tag == ACL_USER ? getuid() : UINT32_MAX)};
}

/* The owner and one named user may read and write. */
static Acl make_acl(int group_rights, int other_rights) {
  const int read_write = ACL_READ | ACL_WRITE;
  return (Acl){{htole32(POSIX_ACL_XATTR_VERSION)},
               {make_entry(ACL_USER_OBJ, read_write), make_entry(ACL_USER, read_write),
                make_entry(ACL_GROUP_OBJ, group_rights), make_entry(ACL_MASK, read_write),
                make_entry(ACL_OTHER, other_rights)}};
}

/* Returns false, with a notice, if the file system does not support the attribute. */
static bool set_attribute(const char *path, const char *name, const void *value, size_t size) {
  if (setxattr(path, name, value, size, 0) == 0) return true;
  ck_assert_int_eq(errno, ENOTSUP);
  fprintf(stderr, "skipped: the test directory does not support %s\n", name);
  return false;
}

static int get_mode(const char *path) {
  struct stat info;
  ck_assert_int_eq(stat(path, &info), 0);
  return (int)(info.st_mode & ALLPERMS);
}

/* In case 1 the group cannot be kept. */
START_TEST(the_acl_is_copied) {
  write_test_text("a", "old");
  const Acl original = make_acl(ACL_READ, ACL_WRITE), expected = _i ? make_acl(0, 0) : original;
  if (!set_attribute("a", access_acl, &original, sizeof original)) return;
  faults.rejects_chown = _i;
  ck_ok(write_version("ark:a", "new"));
  Acl actual;
  ck_assert_int_eq(getxattr("a", access_acl, &actual, sizeof actual), sizeof actual);
  ck_assert_mem_eq(&actual, &expected, sizeof actual);
}
END_TEST

START_TEST(only_a_new_file_inherits_the_default_acl) {
  write_test_text("a", "old");
  ck_assert_int_eq(chmod("a", 0640), 0);
  const Acl acl = make_acl(0, 0);
  if (!set_attribute(".", "system.posix_acl_default", &acl, sizeof acl)) return;
  ck_ok(write_version("ark,scp:a,s", "new"));
  ck_assert_int_eq(getxattr("a", access_acl, nullptr, 0), -1);
  ck_assert_int_eq(get_mode("a"), 0640);
  ck_assert_int_eq(getxattr("s", access_acl, nullptr, 0), sizeof acl);
}
END_TEST

START_TEST(user_attributes_are_copied) {
  write_test_text("a", "old");
  if (!set_attribute("a", "user.corpus", "train", 6)) return;
  ck_ok(write_version("ark:a", "new"));
  char actual[6];
  ck_assert_int_eq(getxattr("a", "user.corpus", actual, sizeof actual), 6);
  ck_assert_str_eq(actual, "train");
}
END_TEST

START_TEST(no_group_gains_access_if_the_group_changes) {
  static const int modes[][2] = {{0640, 0600}, {0604, 0600}, {0664, 0644}};
  write_test_text("a", "old");
  ck_assert_int_eq(chmod("a", modes[_i][0]), 0);
  faults.rejects_chown = true;
  ck_ok(write_version("ark:a", "new"));
  ck_assert_int_eq(get_mode("a"), modes[_i][1]);
}
END_TEST

START_TEST(the_mode_comes_from_the_umask_or_the_file_at_commit_time) {
  faults.lacks_tmpfile = _i;
  const mode_t previous_mask = umask(027);
  KmWriter *writer = open_table("ark,scp:a,s");
  write_test_text("a", "old");
  ck_assert_int_eq(chmod("a", 0600), 0);
  ck_ok(km_writer_close(writer));
  umask(previous_mask);
  ck_assert_int_eq(get_mode("a"), 0600);
  ck_assert_int_eq(get_mode("s"), 0640);
}
END_TEST

void add_permission_tests(TCase *tests) {
  tcase_add_loop_test(tests, the_acl_is_copied, 0, 2);
  tcase_add_test(tests, only_a_new_file_inherits_the_default_acl);
  tcase_add_test(tests, user_attributes_are_copied);
  tcase_add_loop_test(tests, no_group_gains_access_if_the_group_changes, 0, 3);
  tcase_add_loop_test(tests, the_mode_comes_from_the_umask_or_the_file_at_commit_time, 0, 2);
}
