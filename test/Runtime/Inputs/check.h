// Assertions for the C programs that test artifacts.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                       \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                  \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

#define CHECK_STATUS(call, expected, text)                                     \
  do {                                                                         \
    nn_status status = (call);                                                 \
    if (status.code != (expected) || !strstr(status.message, text)) {          \
      fprintf(stderr, "line %d: status %d, %s\n", __LINE__, status.code,       \
              status.message);                                                 \
      exit(1);                                                                 \
    }                                                                          \
  } while (0)

#define CHECK_OK(call) CHECK_STATUS(call, NN_OK, "success")
