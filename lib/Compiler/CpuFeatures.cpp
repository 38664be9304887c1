// Chooses the CPU features that a model's code is generated with, and says
// where a CPU reports each. Code is generated for the architecture's baseline
// plus these, and only tuned for the processor, so it can hold no instruction
// that the runtime does not check for.

#include "Stages.h"

#include "nn/Runtime/CpuWords.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using mlir::nn::Architecture;
using mlir::nn::compiler::RequiredFeature;
namespace compiler = mlir::nn::compiler;

namespace {
/// What code must hold for a feature to be of use to it.
enum Use : uint16_t {
  /// Such a feature is checked for only if another one implies it.
  kNothing = 0,
  kAnything = 1 << 0,
  kQuadDots = 1 << 1,
  kBlockDots = 1 << 2,
  kHalves = 1 << 3,
  kBFloats = 1 << 4,
  kByteShuffles = 1 << 5,
  kByteShifts = 1 << 6,
  kBitCounts = 1 << 7,
  /// Masked memory accesses, and the integer arithmetic that NEON lacks.
  kBeyondNeon = 1 << 8,
  kByteTiles = 1 << 9,
  kBFloatTiles = 1 << 10,
};

struct Feature {
  StringLiteral name;
  CpuWord word;
  int32_t bit;
  Use use = kAnything;
  /// Features that together do the same work.
  StringLiteral supersededBy = "";
};
} // namespace

static constexpr Feature x86Features[] = {
    {"sse3", kLeaf1Ecx, 0},
    {"ssse3", kLeaf1Ecx, 9},
    {"sse4.1", kLeaf1Ecx, 19},
    {"sse4.2", kLeaf1Ecx, 20},
    {"popcnt", kLeaf1Ecx, 23, kBitCounts},
    {"avx", kLeaf1Ecx, 28},
    {"avx", kSavedRegisters, 2},
    {"avx2", kLeaf7Ebx, 5},
    {"fma", kLeaf1Ecx, 12},
    {"f16c", kLeaf1Ecx, 29, kHalves},
    {"bmi", kLeaf7Ebx, 3},
    {"bmi2", kLeaf7Ebx, 8},
    {"lzcnt", kExtendedEcx, 5, kBitCounts},
    {"avx512f", kLeaf7Ebx, 16},
    {"avx512f", kSavedRegisters, 7},
    {"avx512dq", kLeaf7Ebx, 17},
    {"avx512cd", kLeaf7Ebx, 28, kBitCounts},
    {"avx512bw", kLeaf7Ebx, 30},
    {"avx512vl", kLeaf7Ebx, 31},
    {"avx512vbmi", kLeaf7Ecx, 1, kByteShuffles},
    {"avx512vnni", kLeaf7Ecx, 11, kQuadDots},
    {"avx512fp16", kLeaf7Edx, 23, kHalves},
    {"avx512bf16", kLeaf7Sub1Eax, 5, kBFloats},
    {"amx-int8", kLeaf7Edx, 25, kByteTiles},
    {"amx-bf16", kLeaf7Edx, 22, kBFloatTiles},
    {"amx-tile", kLeaf7Edx, 24, kNothing},
    {"amx-tile", kSavedRegisters, 18, kNothing},
    {"gfni", kLeaf7Ecx, 8, kByteShifts},
    {"avxvnni", kLeaf7Sub1Eax, 4, kQuadDots, "+avx512vnni,+avx512vl"},
    {"avxneconvert", kLeaf7Sub1Edx, 5, kBFloats, "+avx512bf16,+avx512vl"},
    {"avx10.2", kAvx10Versions, 2},
    {"egpr", kSavedRegisters, 19},
    {"ndd", kSavedRegisters, 19},
    {"nf", kSavedRegisters, 19},
    {"zu", kSavedRegisters, 19},
    {"ccmp", kSavedRegisters, 19},
    {"ppx", kSavedRegisters, 19},
    {"push2pop2", kSavedRegisters, 19},
    {"fma4", kExtendedEcx, 16, kAnything, "+fma"},
    {"movbe", kLeaf1Ecx, 22, kNothing},
    {"avx512ifma", kLeaf7Ebx, 21, kNothing},
    {"avx512vbmi2", kLeaf7Ecx, 6, kNothing},
    {"avx512bitalg", kLeaf7Ecx, 12, kNothing},
    {"avx512vpopcntdq", kLeaf7Ecx, 14, kNothing},
    {"avxifma", kLeaf7Sub1Eax, 23, kNothing},
    {"avxvnniint8", kLeaf7Sub1Edx, 4, kNothing},
    {"avxvnniint16", kLeaf7Sub1Edx, 10, kNothing},
    {"sse4a", kExtendedEcx, 6, kNothing},
    {"xop", kExtendedEcx, 11, kNothing},
    {"tbm", kExtendedEcx, 21, kNothing},
    // Last, so that only a variant that is going to run asks for it.
    {"amx-tile", kTilePermission, 0, kNothing},
};

static constexpr Feature aarch64Features[] = {
    {"neon", kHwcap, 1},
    {"dotprod", kHwcap, 20, kQuadDots},
    {"i8mm", kHwcap2, 13, kBlockDots},
    {"fullfp16", kHwcap, 10, kHalves},
    {"fp16fml", kHwcap, 23, kHalves},
    {"bf16", kHwcap2, 14, kBFloats},
    {"sve", kHwcap, 22, kBeyondNeon},
    {"sve2", kHwcap2, 1, kBeyondNeon},
    {"cssc", kHwcap2, 34},
    {"rdm", kHwcap, 12, kNothing},
    {"complxnum", kHwcap, 14, kNothing},
    {"sha3", kHwcap, 17, kNothing},
    {"sve2p1", kHwcap2, 36, kNothing},
    {"mops", kHwcap2, 43, kNothing},
    {"hbc", kHwcap2, 44, kNothing},
};

static unsigned getUses(const IntrinsicInst &call) {
  switch (call.getIntrinsicID()) {
  case Intrinsic::x86_avx512_vpdpbusd_256:
  case Intrinsic::x86_avx512_vpdpbusd_512:
  case Intrinsic::aarch64_neon_sdot:
    return kQuadDots;
  case Intrinsic::aarch64_neon_smmla:
  case Intrinsic::aarch64_neon_usdot:
    return kBlockDots;
  case Intrinsic::x86_tdpbusd:
    return kByteTiles;
  case Intrinsic::x86_tdpbf16ps:
    return kBFloatTiles;
  case Intrinsic::ctlz:
  case Intrinsic::ctpop:
    return kBitCounts;
  case Intrinsic::masked_gather:
  case Intrinsic::masked_load:
  case Intrinsic::masked_scatter:
  case Intrinsic::masked_store:
    return kBeyondNeon;
  default:
    return kNothing;
  }
}

static unsigned getUses(const Instruction &instruction) {
  unsigned uses = kNothing;
  auto addType = [&](const Value &value) {
    Type *element = value.getType()->getScalarType();
    uses |= element->isHalfTy()     ? kHalves
            : element->isBFloatTy() ? kBFloats
                                    : kNothing;
  };
  addType(instruction);
  for (const Value *operand : instruction.operand_values())
    addType(*operand);
  if (const auto *call = dyn_cast<IntrinsicInst>(&instruction))
    uses |= getUses(*call);

  Type *type = instruction.getType();
  if (!type->isVectorTy())
    return uses;
  if (type->isIntOrIntVectorTy(8)) {
    const auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction);
    if (shuffle && !shuffle->isZeroEltSplat() &&
        !shuffle->isIdentityWithExtract())
      uses |= kByteShuffles;
    if (instruction.isShift())
      uses |= kByteShifts;
  }
  if (instruction.isIntDivRem() ||
      (type->isIntOrIntVectorTy(64) &&
       (instruction.getOpcode() == Instruction::Mul ||
        isa<MinMaxIntrinsic>(instruction))))
    uses |= kBeyondNeon;
  return uses;
}

static bool has(const MCSubtargetInfo &subtarget, const Feature &feature) {
  return subtarget.checkFeatures(("+" + feature.name).str());
}

/// Those of the processor's features that `module` has a use for.
static std::string chooseFeatures(const Module &module, StringRef cpu,
                                  ArrayRef<Feature> known,
                                  const MCSubtargetInfo &processor) {
  unsigned uses = kAnything;
  for (const Function &function : module)
    for (const Instruction &instruction : instructions(function))
      uses |= getUses(instruction);

  SmallVector<std::string> chosen;
  for (const Feature &feature : known)
    if ((feature.use & uses) && has(processor, feature) &&
        (feature.supersededBy.empty() ||
         !processor.checkFeatures(feature.supersededBy)))
      chosen.push_back(("+" + feature.name).str());
  // --cpu may also name a matter of tuning, or a whole version of the ISA.
  for (StringRef name : drop_begin(split(cpu, '+')))
    if (none_of(known, [&](const Feature &item) { return item.name == name; }))
      chosen.push_back(("+" + name).str());
  return join(chosen, ",");
}

std::vector<RequiredFeature>
compiler::restrictFeatures(Module &module, const Variant &variant,
                           const TargetMachine &machine) {
  if (variant.target.architecture == Architecture::Wasm32)
    return {};
  bool isX86 = variant.target.architecture == Architecture::X86;
  auto known = isX86 ? ArrayRef(x86Features) : ArrayRef(aarch64Features);
  StringRef baseline = isX86 ? "x86-64" : "generic";
  std::string features =
      chooseFeatures(module, variant.cpu, known, *machine.getMCSubtargetInfo());
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", baseline);
    function.addFnAttr("target-features", features);
    function.addFnAttr("tune-cpu", variant.target.cpu);
  }

  std::unique_ptr<MCSubtargetInfo> enabled(
      machine.getTarget().createMCSubtargetInfo(machine.getTargetTriple(),
                                                baseline, features));
  std::vector<RequiredFeature> required;
  for (const Feature &feature : known) {
    if (!has(*enabled, feature))
      continue;
    StringRef lack =
        feature.word == kSavedRegisters || feature.word == kTilePermission
            ? "this system has not enabled "
            : "this CPU lacks ";
    required.push_back({feature.word, feature.bit, feature.name.str(),
                        (lack + feature.name +
                         ", which the model needs; compile it for an older "
                         "--target or --cpu")
                            .str()});
  }
  return required;
}
