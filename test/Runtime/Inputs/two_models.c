// Links two models, and counts the allocations of their calls.

#include "check.h"
#include "digits.h"
#include "scale.h"

static int allocations;

#define COUNTED(name, parameters, arguments)                                   \
  void *__real_##name parameters;                                              \
  void *__wrap_##name parameters {                                             \
    __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED);                     \
    return __real_##name arguments;                                            \
  }
COUNTED(malloc, (size_t bytes), (bytes))
COUNTED(calloc, (size_t count, size_t bytes), (count, bytes))
COUNTED(realloc, (void *memory, size_t bytes), (memory, bytes))
COUNTED(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))

static float images[256][8][8], probabilities[256][10];
static char workspace[1 << 23];

int main(void) {
  nn_options options = {.size = sizeof options, .threads = 2};
  nn_model *scale, *digits;
  CHECK_OK(scale_create(NULL, &scale));
  CHECK_OK(digits_create(&options, &digits));
  CHECK(allocations > 0);
  allocations = 0;

  float x = 5, y;
  int64_t range;
  size_t bytes;
  nn_tensor input = {&x, NN_FLOAT32, 1, {1}},
            outputs[] = {{.data = &y}, {.data = &range}};
  CHECK_OK(scale_query(scale, &input, outputs, &bytes));
  CHECK_OK(scale_run(scale, &input, outputs, workspace, sizeof workspace));
  CHECK(y == 15);

  for (int row = 0; row < 8; ++row)
    images[255][row][3] = images[255][row][4] = 16;
  input = (nn_tensor){images, NN_FLOAT32, 3, {256, 8, 8}};
  outputs[0].data = probabilities;
  CHECK_OK(digits_query(digits, &input, outputs, &bytes));
  CHECK_OK(digits_run(digits, &input, outputs, workspace, sizeof workspace));
  CHECK(probabilities[255][1] > 0.9f);

  CHECK(allocations == 0);
  scale_destroy(scale);
  digits_destroy(digits);
}
