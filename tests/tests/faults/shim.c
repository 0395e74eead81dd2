/* Preloaded into pupca, this fails or skips chosen writes and syncs of the files below FAULT_DIR.
 *
 * It acts only while the file FAULT_PLAN exists, which holds "FIRST LAST ERRNO". Calls are numbered from 1 by adding a
 * byte to FAULT_TALLY, and those from FIRST to LAST fail. ERRNO 0 lets writes through and skips syncs silently. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UNTOUCHED = -1, SKIPPED = 0 };

static int fate(int fd) {
  char link[64], path[PATH_MAX] = "";
  const char *dir = getenv("FAULT_DIR");
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, dir, strlen(dir)) != 0) return UNTOUCHED;

  FILE *plan = fopen(getenv("FAULT_PLAN"), "re");
  if (!plan) return UNTOUCHED;
  long first, last;
  int error;
  if (fscanf(plan, "%ld %ld %d", &first, &last, &error) != 3) abort();
  fclose(plan);

  int tally = open(getenv("FAULT_TALLY"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (syscall(SYS_write, tally, ".", 1) != 1) abort();
  long number = lseek(tally, 0, SEEK_CUR);
  close(tally);
  return first <= number && number <= last ? error : UNTOUCHED;
}

static int fail(int error) {
  errno = error;
  return -1;
}

/* A write that fails leaves half of its bytes behind. */
ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset) {
  int error = fate(fd);
  ssize_t written = syscall(SYS_pwrite64, fd, bytes, error > 0 ? size / 2 : size, offset);
  return error > 0 ? fail(error) : written;
}

ssize_t write(int fd, const void *bytes, size_t size) {
  int error = fate(fd);
  ssize_t written = syscall(SYS_write, fd, bytes, error > 0 ? size / 2 : size);
  return error > 0 ? fail(error) : written;
}

int ftruncate64(int fd, off64_t length) {
  int error = fate(fd);
  return error > 0 ? fail(error) : syscall(SYS_ftruncate, fd, length);
}

static int sync_by(long call, int fd) {
  int error = fate(fd);
  return error == UNTOUCHED ? syscall(call, fd) : error == SKIPPED ? 0 : fail(error);
}

int fsync(int fd) { return sync_by(SYS_fsync, fd); }

int fdatasync(int fd) { return sync_by(SYS_fdatasync, fd); }
