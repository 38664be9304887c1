// Target descriptions: what differs between machines, as data.

#ifndef NN_TARGET_TARGET_H
#define NN_TARGET_TARGET_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <string>
#include <vector>

namespace mlir::nn {

enum class Architecture : uint8_t { X86, AArch64, Wasm32 };

/// The instruction that multiplies groups of small integers and adds each
/// group's sum, exactly, to one 32-bit lane.
enum class IntegerDot : uint8_t {
  /// Widening multiplies, one product per lane.
  None,
  /// Pairs of s16: pmaddwd, or i32x4.dot_i16x8_s.
  Pairs,
  /// Four u8 by four s8: vpdpbusd.
  UnsignedQuads,
  /// Four s8 by four s8: sdot.
  SignedQuads,
  /// Two rows of eight s8 by two columns of eight s8: smmla.
  SignedBlocks,
};

/// A cooperative matrix product, of f16 or of bytes.
struct MatrixShape {
  bool isInteger;
  int64_t rows, columns, depth, subgroup;
};

/// How a GPU's kernels are tiled. The first sizes fit every Vulkan device.
struct Workgroup {
  int64_t invocations = 128;
  /// Of a contraction: the rows that each invocation keeps in registers, how
  /// many invocations of four columns each lie side by side, and how much of
  /// the summed axis is staged in workgroup memory at a time.
  int64_t tileRows = 8;
  int64_t tileVectors = 16;
  int64_t tileDepth = 16;
  /// With fewer workgroups than this, smaller tiles keep more cores busy.
  int64_t fewGroups = 256;

  /// The rest gives variants, which run where the device allows them.
  int64_t largeInvocations = 512;
  std::vector<MatrixShape> matrices = {
      // NVIDIA and AMD
      {false, 16, 16, 16, 32},
      {true, 16, 16, 32, 32},
      {true, 16, 16, 16, 32},
      // Intel
      {false, 8, 16, 16, 16},
      {true, 8, 16, 32, 16},
      // lavapipe
      {false, 8, 8, 8, 8},
      {true, 8, 8, 8, 8}};
};

struct Target {
  /// The name that was asked for, such as "native" or "aarch64".
  std::string name;
  /// What LLVM compiles for. With a GPU, this describes the host program.
  Architecture architecture = Architecture::X86;
  std::string triple;
  std::string cpu;
  /// Features beyond or withheld from `cpu`, as "+avx2,-avx512f".
  std::string features;
  /// Whether kernels run on a Vulkan device.
  bool vulkan = false;
  /// The same for a browser's GPU, and whether they must also run on wasm32
  /// from the same weights.
  bool webgpu = false, wasmFallback = false;
  Workgroup workgroup;

  // The rest describes a CPU that runs kernels, and means nothing with a GPU.
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// The register tile of a contraction: rows by vectors of columns.
  int64_t tileRows = 4;
  int64_t tileVectors = 2;
  /// Whether a multiply can take one lane of a register as its operand, so
  /// that a tile loads its left operand as vectors.
  bool multipliesByLane = false;
  bool hasPrefetch = true;
  IntegerDot integerDot = IntegerDot::None;
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;
  /// Whether one instruction converts a vector of f16 to f32.
  bool convertsHalves = false;
  /// Whether it adds products of bf16 to f32: vdpbf16ps or bfmmla.
  bool multipliesBFloats = false;
  /// The same for f16: fmlal.
  bool multipliesHalves = false;
  /// Whether it has AMX, for bytes and bf16.
  bool hasMatrixUnit = false;

  bool isGpu() const { return vulkan || webgpu; }
  /// How many elements of `bytes` each fill a vector register.
  int64_t lanes(int64_t bytes = 4) const { return vectorBytes / bytes; }
};

inline bool namesWebGpu(llvm::StringRef target) {
  return target == "webgpu" || target == "webgpu,wasm32";
}
inline bool namesGpu(llvm::StringRef target) {
  return target == "vulkan" || namesWebGpu(target);
}

/// Describes the target `name`, refined by the LLVM processor name `cpu`. The
/// latter may carry features, as in "cortex-a76+i8mm".
llvm::Expected<Target> lookupTarget(llvm::StringRef name,
                                    llvm::StringRef cpu = "");

/// What a model multiplies, which decides the extensions that it has a use for.
struct ProductKinds {
  bool integers = false, bfloats = false, halves = false;
};

/// The processors that an artifact for the target `name` has code for, as for
/// `lookupTarget`, the fastest first. Empty if the name stands for only one.
std::vector<std::string> listVariants(llvm::StringRef name, ProductKinds kinds);

} // namespace mlir::nn

#endif // NN_TARGET_TARGET_H
