// Compares the CPU with what the model was compiled for. Like the whole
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
  // Asking enlarges the signal frames of the whole process.
  enum { kRequestPermission = 0x1023, kTileData = 18 };
  for (int32_t i = 0; i < nnrt_program.featureCount; ++i)
    if (nnrt_program.features[i].word == kTilePermission)
      words[kTilePermission] = syscall(SYS_arch_prctl, (long)kRequestPermission,
                                       (long)kTileData) == 0;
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

nn_status nnrt_check_cpu(void) {
  uint64_t words[kCpuWordCount] = {0};
  readCpu(words);
  for (int32_t i = 0; i < nnrt_program.featureCount; ++i) {
    const CpuFeature *feature = &nnrt_program.features[i];
    if (!(words[feature->word] >> feature->bit & 1))
      return failure(NN_UNSUPPORTED_CPU, feature->message);
  }
  return success();
}
