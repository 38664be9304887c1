// The part of libc that the embedded runtime calls. It is declared here, and
// listed in libc.ifs, so that compiling for another machine needs no sysroot.

#ifndef NN_RUNTIME_EMBEDDED_LIBC_H
#define NN_RUNTIME_EMBEDDED_LIBC_H

#include <stddef.h>
#include <stdint.h>

void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);

#ifndef __wasm__
typedef unsigned long pthread_t;
/// As large as on any architecture. All zeros is an unlocked mutex.
typedef struct {
  long opaque[8];
} pthread_mutex_t;
struct timespec {
  long seconds, nanoseconds;
};

enum { CLOCK_MONOTONIC = 1, RTLD_NOW = 2, AT_HWCAP = 16, AT_HWCAP2 = 26 };
enum { FUTEX_WAIT_PRIVATE = 128, FUTEX_WAKE_PRIVATE = 129 };
#ifdef __x86_64__
enum { SYS_arch_prctl = 158, SYS_futex = 202, SYS_sched_getaffinity = 204 };
#else
enum { SYS_futex = 98, SYS_sched_getaffinity = 123 };
#endif

void *aligned_alloc(size_t alignment, size_t bytes);
void *malloc(size_t bytes);
void *calloc(size_t count, size_t bytes);
void *realloc(void *memory, size_t bytes);
void free(void *memory);
int memcmp(const void *a, const void *b, size_t bytes);
int strcmp(const char *a, const char *b);
char *strstr(const char *text, const char *part);
long strtol(const char *text, char **end, int base);
int clock_gettime(int clock, struct timespec *time);
size_t strlen(const char *text);
typedef struct _IO_FILE FILE;
FILE *fopen(const char *path, const char *mode);
char *fgets(char *line, int size, FILE *file);
size_t fread(void *data, size_t size, size_t count, FILE *file);
size_t fwrite(const void *data, size_t size, size_t count, FILE *file);
int fclose(FILE *file);
int rename(const char *from, const char *to);
int remove(const char *path);
int dprintf(int file, const char *format, ...);
char *secure_getenv(const char *name);
char *strdup(const char *text);
char *strsep(char **rest, const char *separators);
int snprintf(char *text, size_t size, const char *format, ...);
int getpid(void);
unsigned long getauxval(unsigned long type);
long syscall(long number, ...);
int sched_yield(void);
int pthread_create(pthread_t *thread, const void *attributes,
                   void *(*start)(void *), void *argument);
int pthread_join(pthread_t thread, void **result);
int pthread_mutex_lock(pthread_mutex_t *mutex);
int pthread_mutex_unlock(pthread_mutex_t *mutex);
void *dlopen(const char *path, int flags);
void *dlsym(void *library, const char *name);
int dlclose(void *library);
#endif

#endif // NN_RUNTIME_EMBEDDED_LIBC_H
