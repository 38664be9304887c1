// The words of feature bits that an artifact reads from the CPU. The compiler
// tells it which bits the model needs.

#ifndef NN_RUNTIME_CPUWORDS_H
#define NN_RUNTIME_CPUWORDS_H

enum CpuWord {
  // x86: results of CPUID.
  kLeaf1Ecx,
  kLeaf7Ebx,
  kLeaf7Ecx,
  kLeaf7Edx,
  kLeaf7Sub1Eax,
  kLeaf7Sub1Edx,
  kExtendedEcx,
  /// Bit N is set if the CPU has AVX10.N.
  kAvx10Versions,
  /// XCR0: the registers that the operating system saves.
  kSavedRegisters,
  /// Bit 0 is set if Linux lets this process use AMX, once it has asked.
  kTilePermission,
  // AArch64: Linux's auxiliary vector.
  kHwcap,
  kHwcap2,
  kCpuWordCount
};

#endif // NN_RUNTIME_CPUWORDS_H
