#include "nn/Target/Target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <mutex>
#include <sys/syscall.h>
#include <unistd.h>

using namespace llvm;
using mlir::nn::Architecture;
using mlir::nn::IntegerDot;

namespace {
struct Baseline {
  StringLiteral name;
  Architecture architecture;
  StringLiteral triple, cpu, features;
};
} // namespace

static constexpr StringLiteral x86Triple = "x86_64-unknown-linux-gnu";
// The first entry of an architecture is its most portable one.
static constexpr Baseline baselines[] = {
    {"x86-64", Architecture::X86, x86Triple, "x86-64-v2", ""},
    {"x86-64-v2", Architecture::X86, x86Triple, "x86-64-v2", ""},
    {"x86-64-v3", Architecture::X86, x86Triple, "x86-64-v3", ""},
    {"x86-64-v4", Architecture::X86, x86Triple, "x86-64-v4", ""},
    {"aarch64", Architecture::AArch64, "aarch64-unknown-linux-gnu", "generic",
     "+neon"},
    {"wasm32", Architecture::Wasm32, "wasm32-unknown-unknown", "generic",
     "+simd128"},
};

static const Baseline *findBaseline(StringRef name) {
  if (name == "native" || name == "vulkan") {
    Triple::ArchType host = Triple(sys::getProcessTriple()).getArch();
    name = host == Triple::x86_64    ? "x86-64-v2"
           : host == Triple::aarch64 ? "aarch64"
                                     : "";
  }
  if (mlir::nn::namesWebGpu(name))
    name = "wasm32";
  const auto *found = find_if(
      baselines, [&](const Baseline &entry) { return entry.name == name; });
  return found == std::end(baselines) ? nullptr : found;
}

/// A CPU may have AMX under a kernel or a sandbox that does not let it be used.
static bool systemOffersMatrixUnit() {
#if defined(__linux__) && defined(__x86_64__)
  constexpr int kGetSupported = 0x1021, kTileData = 18;
  uint64_t states = 0;
  return syscall(SYS_arch_prctl, kGetSupported, &states) == 0 &&
         (states >> kTileData & 1);
#else
  return false;
#endif
}

static void describeHost(mlir::nn::Target &target) {
  target.cpu = sys::getHostCPUName().str();
  SmallVector<std::string> features;
  for (const auto &feature : sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  sort(features);
  target.features = join(features, ",");
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    target.l1Bytes = bytes;
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    target.l2Bytes = bytes;
#endif
}

static std::unique_ptr<MCSubtargetInfo>
createSubtarget(StringRef triple, StringRef cpu, StringRef features) {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeAllTargetInfos();
    InitializeAllTargetMCs();
  });
  std::string error;
  const llvm::Target *target =
      TargetRegistry::lookupTarget(Triple(triple), error);
  return std::unique_ptr<MCSubtargetInfo>(
      target ? target->createMCSubtargetInfo(Triple(triple), cpu, features)
             : nullptr);
}

/// Applies a --cpu value: a processor name, then any "+feature".
static Error applyCpu(mlir::nn::Target &target, StringRef text,
                      const MCSubtargetInfo &known) {
  SmallVector<StringRef> parts;
  text.split(parts, '+');
  if (!known.isCPUStringValid(parts.front()))
    return createStringError("unknown cpu '" + parts.front() +
                             "' for target '" + target.name + "'");
  target.cpu = parts.front().str();
  // The first WebAssembly release is the way to ask for no SIMD.
  if (target.cpu == "mvp")
    target.features.clear();
  for (StringRef feature : drop_begin(parts)) {
    if (none_of(known.getAllProcessorFeatures(),
                [&](const auto &entry) { return feature == entry.Key; }))
      return createStringError("unknown cpu feature '" + feature +
                               "' for target '" + target.name + "'");
    target.features += (target.features.empty() ? "+" : ",+") + feature.str();
  }
  return Error::success();
}

/// Fills in what the code generator asks about, from LLVM's feature bits.
static void describeVectorUnit(mlir::nn::Target &target,
                               const MCSubtargetInfo &subtarget) {
  auto has = [&](StringRef feature) {
    return subtarget.checkFeatures(("+" + feature).str());
  };
  switch (target.architecture) {
  case Architecture::X86:
    target.integerDot = IntegerDot::Pairs;
    target.convertsHalves = has("f16c");
    if (has("avx512bw") && has("avx512vl") && has("avx512dq")) {
      target.vectorBytes = 64;
      target.vectorRegisters = 32;
      target.tileRows = 6;
      target.tileVectors = 4;
      target.l2Bytes = 1 << 20;
      if (has("avx512vnni"))
        target.integerDot = IntegerDot::UnsignedQuads;
      target.multipliesBFloats = has("avx512bf16");
      target.hasMatrixUnit = has("avx512vnni") && has("avx512bf16") &&
                             has("amx-int8") && has("amx-bf16");
    } else if (has("avx2") && has("fma")) {
      target.vectorBytes = 32;
      target.tileRows = 6;
      if (has("avxvnni"))
        target.integerDot = IntegerDot::UnsignedQuads;
    }
    break;
  case Architecture::AArch64:
    // 20 accumulators, 5 vectors of the left operand and 4 of the right.
    target.vectorRegisters = 32;
    target.tileRows = 5;
    target.tileVectors = 4;
    target.multipliesByLane = true;
    target.convertsHalves = true;
    target.multipliesBFloats = has("bf16");
    target.multipliesHalves = has("fp16fml");
    if (has("i8mm"))
      target.integerDot = IntegerDot::SignedBlocks;
    else if (has("dotprod"))
      target.integerDot = IntegerDot::SignedQuads;
    break;
  case Architecture::Wasm32:
    target.hasPrefetch = false;
    if (has("simd128"))
      target.integerDot = IntegerDot::Pairs;
    break;
  }
}

Expected<mlir::nn::Target> mlir::nn::lookupTarget(StringRef name,
                                                  StringRef cpu) {
  const Baseline *baseline = findBaseline(name);
  if (!baseline)
    return createStringError(
        "unknown target '" + name +
        "'; choose native (on x86-64 or AArch64), x86-64, x86-64-v2, "
        "x86-64-v3, x86-64-v4, aarch64, wasm32, vulkan, webgpu or "
        "webgpu,wasm32");

  Target target;
  target.name = name.str();
  target.architecture = baseline->architecture;
  target.triple = baseline->triple.str();
  target.cpu = baseline->cpu.str();
  target.features = baseline->features.str();
  target.vulkan = name == "vulkan";
  target.webgpu = namesWebGpu(name);
  target.wasmFallback = target.webgpu && name.ends_with("wasm32");
  if (target.webgpu) {
    target.workgroup.largeInvocations = 256;
    target.workgroup.matrices.clear();
  }

  auto known = createSubtarget(target.triple, target.cpu, "");
  if (!known)
    return createStringError("this LLVM cannot generate code for " +
                             target.triple);
  if (!cpu.empty())
    if (Error error = applyCpu(target, cpu, *known))
      return std::move(error);

  Target host = target;
  bool isHost = name == "native" && cpu.empty();
  if (isHost) {
    describeHost(host);
    target.cpu = host.cpu;
    target.features = host.features;
  }
  auto subtarget = createSubtarget(target.triple, target.cpu, target.features);
  if (target.architecture == Architecture::X86 &&
      !subtarget->checkFeatures("+64bit"))
    return createStringError("cpu '" + cpu + "' has no 64-bit mode");
  if (!target.isGpu())
    describeVectorUnit(target, *subtarget);
  if (isHost) {
    target.l1Bytes = host.l1Bytes;
    target.l2Bytes = host.l2Bytes;
    target.hasMatrixUnit = target.hasMatrixUnit && systemOffersMatrixUnit();
  }
  return target;
}

std::vector<std::string> mlir::nn::listVariants(StringRef name,
                                                ProductKinds kinds) {
  std::vector<std::string> cpus;
  auto add = [&](bool isOfUse, const Twine &cpu) {
    if (isOfUse)
      cpus.push_back(cpu.str());
  };
  if (name == "x86-64") {
    StringRef vnni = "x86-64-v4+avx512vnni";
    add(kinds.integers || kinds.bfloats,
        vnni + "+avx512bf16+amx-int8+amx-bf16");
    add(kinds.bfloats, vnni + "+avx512bf16");
    add(kinds.integers, vnni);
    add(true, "x86-64-v4");
    add(kinds.integers, "x86-64-v3+avxvnni");
    add(true, "x86-64-v3");
    add(true, "x86-64-v2");
  } else if (name == "aarch64") {
    StringRef dot = "generic+dotprod";
    add(kinds.bfloats, dot + "+i8mm+bf16");
    add(kinds.halves && kinds.integers, dot + "+i8mm+fp16fml");
    add(kinds.halves, dot + "+fp16fml");
    add(kinds.integers, dot + "+i8mm");
    add(kinds.integers, dot);
    add(true, "generic");
  }
  return cpus;
}
