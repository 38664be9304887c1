// How many cores a Linux process may use. Artifacts and the loader share this,
// so it is C.

#ifndef NN_RUNTIME_CORES_H
#define NN_RUNTIME_CORES_H

// An artifact's runtime declares its own part of libc.
#ifdef __cplusplus
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/syscall.h>
#include <unistd.h>
#endif

/// Reads up to two numbers from a file. What it lacks stays as it is.
static inline void readNumbers(const char *folder, const char *name,
                               long *first, long *second) {
  char path[1400];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file)
    return;
  char text[64] = {0}, *end = text;
  long number = fgets(text, sizeof text, file) ? strtol(text, &end, 10) : 0;
  if (end != text) {
    *first = number;
    *second = strtol(end, &end, 10);
  }
  fclose(file);
}

/// `cores`, or the least quota on the way from the control group `group` up to
/// the hierarchy's `root`, rounded up. It reads version 2's file, and version
/// 1's.
static inline long applyQuotas(long cores, const char *root,
                               const char *group) {
  char folder[1300];
  long top = (long)strlen(root);
  snprintf(folder, sizeof folder, "%s%s/", root, group);
  for (long end = (long)strlen(folder); end-- > top;) {
    if (folder[end] != '/')
      continue;
    folder[end] = 0;
    long quota = 0, period = 0, unused = 0;
    readNumbers(folder, "cpu.max", &quota, &period);
    readNumbers(folder, "cpu.cfs_quota_us", &quota, &unused);
    readNumbers(folder, "cpu.cfs_period_us", &period, &unused);
    if (quota > 0 && period > 0 && (quota - 1) / period < cores)
      cores = (quota - 1) / period + 1;
  }
  return cores;
}

/// The same for the groups that the file `list` puts the process in.
static inline long applyGroups(long cores, const char *list, const char *root) {
  FILE *file = fopen(list, "re");
  if (!file)
    return cores;
  // A line is "0::/group", or in version 1 such as "3:cpu,cpuacct:/group".
  for (char line[1024]; fgets(line, sizeof line, file);) {
    char *group = strstr(line, ":/"), *end = strstr(line, "\n"), folder[256];
    bool isUnified = strstr(line, "0::") == line;
    if (!group || !end ||
        !(isUnified || strstr(line, "cpu,") || strstr(line, "cpu:")))
      continue;
    *end = 0;
    snprintf(folder, sizeof folder, "%s%s", root, isUnified ? "" : "/cpu");
    cores = applyQuotas(cores, folder, group + 1);
  }
  fclose(file);
  return cores;
}

/// Those of the calling thread's affinity, within the process's quota.
static inline int32_t countCores(void) {
  unsigned long mask[128] = {0};
  long cores = 0;
  syscall(SYS_sched_getaffinity, 0, sizeof mask, mask);
  for (size_t i = 0; i < sizeof mask / sizeof *mask; ++i)
    cores += __builtin_popcountl(mask[i]);
  cores = cores < 1 ? 1 : cores > 1024 ? 1024 : cores;
  return (int32_t)applyGroups(cores, "/proc/self/cgroup", "/sys/fs/cgroup");
}

#endif // NN_RUNTIME_CORES_H
