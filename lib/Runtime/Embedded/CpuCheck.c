// Compares the CPU with what each variant was compiled for. Like the whole
// runtime, this is compiled for the architecture's baseline.

#include "Internal.h"
#include "nn/Runtime/CpuWords.h"

#if defined(__x86_64__)
#include <cpuid.h>

static void readCpu(uint64_t *words) {
  unsigned eax, ebx, ecx, edx;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx))
    words[kLeaf1Ecx] = ecx;
  if (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx))
    words[kExtendedEcx] = ecx;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
    words[kLeaf7Ebx] = ebx;
    words[kLeaf7Ecx] = ecx;
    words[kLeaf7Edx] = edx;
    if (eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx)) {
      words[kLeaf7Sub1Eax] = eax;
      words[kLeaf7Sub1Edx] = edx;
    }
  }
  if (__get_cpuid_count(0x24, 0, &eax, &ebx, &ecx, &edx))
    words[kAvx10Versions] = (ebx & 0xff) >= 2 ? 1 << 2 : 0;
  if (words[kLeaf1Ecx] & bit_OSXSAVE) {
    __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    words[kSavedRegisters] = eax;
  }
}

/// Asking enlarges the signal frames of the whole process.
static bool askForTiles(void) {
  enum { kRequestPermission = 0x1023, kTileData = 18 };
  return syscall(SYS_arch_prctl, (long)kRequestPermission, (long)kTileData) ==
         0;
}
#elif defined(__aarch64__)
static void readCpu(uint64_t *words) {
  words[kHwcap] = getauxval(AT_HWCAP);
  words[kHwcap2] = getauxval(AT_HWCAP2);
}
#else
// A WebAssembly engine rejects a module that it cannot run when it loads it.
static void readCpu(uint64_t *words) {}
#endif

#ifndef __x86_64__
static bool askForTiles(void) { return false; }
#endif

#ifdef NN_VARIANTS
static bool separates(char c) { return !c || c == ',' || c == ' '; }

/// Whether the list in NN_CPU_DISABLE has `feature`.
static bool isDisabled(const char *feature) {
  const char *list = secure_getenv("NN_CPU_DISABLE");
  size_t length = strlen(feature);
  for (const char *at = list; at && (at = strstr(at, feature)); ++at)
    if ((at == list || separates(at[-1])) && separates(at[length]))
      return true;
  return false;
}

static void logChoice(const Variant *variant) {
  const char *log = secure_getenv("NN_CPU_LOG");
  if (log && *log)
    dprintf(2, "%s runs its code for %s\n", nnrt_program.info.name,
            variant->name);
}
#else
static bool isDisabled(const char *feature) { return false; }
static void logChoice(const Variant *variant) {}
#endif

/// Null if the variant can run. The compiler lists the permission last.
static const CpuFeature *findMissing(const Variant *variant,
                                     const uint64_t *words) {
  for (int32_t i = 0; i < variant->featureCount; ++i) {
    const CpuFeature *feature = &variant->features[i];
    if (isDisabled(feature->name) ||
        !(feature->word == kTilePermission
              ? askForTiles()
              : words[feature->word] >> feature->bit & 1))
      return feature;
  }
  return NULL;
}

nn_status nnrt_choose_variant(const Variant **chosen) {
  uint64_t words[kCpuWordCount] = {0};
  readCpu(words);
  const CpuFeature *missing = NULL;
  for (int32_t i = 0; i < nnrt_program.variantCount; ++i) {
    *chosen = &nnrt_program.variants[i];
    missing = findMissing(*chosen, words);
    if (!missing) {
      logChoice(*chosen);
      return success();
    }
  }
  return failure(NN_UNSUPPORTED_CPU, missing->message);
}
