// Where a CPU reports each feature that LLVM may use unasked, or that kernels
// ask for. Features that only special intrinsics use, such as AES, are left
// out.

#include "Stages.h"

#include "nn/Runtime/CpuWords.h"

#include "llvm/MC/MCSubtargetInfo.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
struct FeatureBit {
  StringLiteral name;
  CpuWord word;
  int32_t bit;
};
} // namespace

static constexpr FeatureBit x86Features[] = {
    {"sse3", kLeaf1Ecx, 0},
    {"ssse3", kLeaf1Ecx, 9},
    {"sse4.1", kLeaf1Ecx, 19},
    {"sse4.2", kLeaf1Ecx, 20},
    {"popcnt", kLeaf1Ecx, 23},
    {"avx", kLeaf1Ecx, 28},
    {"avx", kSavedRegisters, 2},
    {"avx2", kLeaf7Ebx, 5},
    {"fma", kLeaf1Ecx, 12},
    {"f16c", kLeaf1Ecx, 29},
    {"movbe", kLeaf1Ecx, 22},
    {"bmi", kLeaf7Ebx, 3},
    {"bmi2", kLeaf7Ebx, 8},
    {"lzcnt", kExtendedEcx, 5},
    {"avx512f", kLeaf7Ebx, 16},
    {"avx512f", kSavedRegisters, 7},
    {"avx512dq", kLeaf7Ebx, 17},
    {"avx512cd", kLeaf7Ebx, 28},
    {"avx512bw", kLeaf7Ebx, 30},
    {"avx512vl", kLeaf7Ebx, 31},
    {"avx512ifma", kLeaf7Ebx, 21},
    {"avx512vbmi", kLeaf7Ecx, 1},
    {"avx512vbmi2", kLeaf7Ecx, 6},
    {"avx512vnni", kLeaf7Ecx, 11},
    {"avx512bitalg", kLeaf7Ecx, 12},
    {"avx512vpopcntdq", kLeaf7Ecx, 14},
    {"avx512fp16", kLeaf7Edx, 23},
    {"avx512bf16", kLeaf7Sub1Eax, 5},
    {"gfni", kLeaf7Ecx, 8},
    {"avxvnni", kLeaf7Sub1Eax, 4},
    {"avxifma", kLeaf7Sub1Eax, 23},
    {"avxvnniint8", kLeaf7Sub1Edx, 4},
    {"avxneconvert", kLeaf7Sub1Edx, 5},
    {"avxvnniint16", kLeaf7Sub1Edx, 10},
    {"avx10.2", kAvx10Versions, 2},
    {"egpr", kSavedRegisters, 19},
    {"ndd", kSavedRegisters, 19},
    {"sse4a", kExtendedEcx, 6},
    {"xop", kExtendedEcx, 11},
    {"fma4", kExtendedEcx, 16},
    {"tbm", kExtendedEcx, 21},
};

static constexpr FeatureBit aarch64Features[] = {
    {"neon", kHwcap, 1},      {"dotprod", kHwcap, 20},   {"i8mm", kHwcap2, 13},
    {"fullfp16", kHwcap, 10}, {"fp16fml", kHwcap, 23},   {"bf16", kHwcap2, 14},
    {"rdm", kHwcap, 12},      {"complxnum", kHwcap, 14}, {"sha3", kHwcap, 17},
    {"sve", kHwcap, 22},      {"sve2", kHwcap2, 1},      {"cssc", kHwcap2, 34},
    {"sve2p1", kHwcap2, 36},  {"mops", kHwcap2, 43},     {"hbc", kHwcap2, 44},
};

std::vector<compiler::RequiredFeature>
compiler::getRequiredFeatures(const Target &target,
                              const llvm::MCSubtargetInfo &subtarget) {
  ArrayRef<FeatureBit> known;
  if (target.architecture == Architecture::X86)
    known = x86Features;
  else if (target.architecture == Architecture::AArch64)
    known = aarch64Features;
  std::vector<RequiredFeature> required;
  for (const FeatureBit &feature : known) {
    if (!subtarget.checkFeatures(("+" + feature.name).str()))
      continue;
    StringRef lack = feature.word == kSavedRegisters
                         ? "this system has not enabled "
                         : "this CPU lacks ";
    required.push_back({feature.word, feature.bit,
                        (lack + feature.name +
                         ", which the model needs; compile it for an older "
                         "--target or --cpu")
                            .str()});
  }
  return required;
}
