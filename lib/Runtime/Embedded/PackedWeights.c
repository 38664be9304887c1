// Follows a variant's recipes when its first model is created, and frees what
// they gave with its last.

#include "PackedWeights.h"

#include "nn/Runtime/Packing.h"

typedef struct Packed {
  const Variant *variant;
  char *memory;
  int64_t models;
  struct Packed *next;
} Packed;

static pthread_mutex_t lock;
static Packed *inUse;

static void followRecipes(void *captures, int64_t begin, int64_t end) {
  const Packed *packed = captures;
  const int64_t *words = packed->variant->recipes;
  for (int64_t i = 0; i < end; ++i, words += ((const Recipe *)words)->words) {
    if (i < begin)
      continue;
    const Recipe *recipe = (const Recipe *)words;
    const char *sources[kMostSources];
    for (int source = 0; source < kMostSources; ++source)
      sources[source] = nnrt_program.weights + recipe->from[source];
    followRecipe(recipe, sources, packed->memory + recipe->to,
                 (int32_t *)(packed->memory + recipe->excessTo));
  }
}

static Packed *pack(nn_model *model) {
  enum { kPage = 4096 };
  const Variant *variant = model->variant;
  Packed *packed = malloc(sizeof *packed);
  char *memory =
      aligned_alloc(kPage, __builtin_align_up(variant->packedBytes, kPage));
  if (!packed || !memory) {
    free(packed);
    free(memory);
    return NULL;
  }
  *packed = (Packed){variant, memory, 0, NULL};
  int64_t count = 0;
  for (int64_t at = 0; at < variant->recipeWords; ++count)
    at += ((const Recipe *)&variant->recipes[at])->words;
  nnrt_share_tasks(model, followRecipes, packed, count);
  return packed;
}

/// The link to the variant's entry, or else the one that ends the list.
static Packed **find(const Variant *variant) {
  Packed **link = &inUse;
  while (*link && (*link)->variant != variant)
    link = &(*link)->next;
  return link;
}

nn_status nnrt_acquire_weights(nn_model *model) {
  if (!model->variant->packedBytes)
    return success();
  pthread_mutex_lock(&lock);
  Packed **link = find(model->variant);
  if (!*link)
    *link = pack(model);
  if (*link) {
    ++(*link)->models;
    model->packedWeights = (*link)->memory;
  }
  pthread_mutex_unlock(&lock);
  return model->packedWeights ? success() : outOfMemory();
}

void nnrt_release_weights(nn_model *model) {
  if (!model->packedWeights)
    return;
  pthread_mutex_lock(&lock);
  Packed **link = find(model->variant), *packed = *link;
  if (--packed->models == 0) {
    *link = packed->next;
    free(packed->memory);
    free(packed);
  }
  pthread_mutex_unlock(&lock);
}
