// From gpu modules to SPIR-V for Vulkan 1.1, and on to its binary form.

#include "../PassDetail.h"

#include "mlir/Conversion/ArithToSPIRV/ArithToSPIRV.h"
#include "mlir/Conversion/GPUToSPIRV/GPUToSPIRV.h"
#include "mlir/Conversion/MathToSPIRV/MathToSPIRV.h"
#include "mlir/Conversion/MemRefToSPIRV/MemRefToSPIRV.h"
#include "mlir/Conversion/SCFToSPIRV/SCFToSPIRV.h"
#include "mlir/Conversion/UBToSPIRV/UBToSPIRV.h"
#include "mlir/Conversion/VectorToSPIRV/VectorToSPIRV.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/SPIRV/Transforms/Passes.h"
#include "mlir/Dialect/SPIRV/Transforms/SPIRVConversion.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/SPIRV/SPIRVBinaryUtils.h"
#include "mlir/Target/SPIRV/Serialization.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_CONVERTTOSPIRVPASS
#define GEN_PASS_DEF_SERIALIZESHADERSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

/// What a shader may use. It declares only what it does use, and the runtime
/// checks that against the device.
static spirv::TargetEnvAttr getEnvironment(MLIRContext *context,
                                           bool hasMatrices) {
  using spirv::Capability, spirv::Extension;
  auto triple = spirv::VerCapExtAttr::get(
      hasMatrices ? spirv::Version::V_1_6 : spirv::Version::V_1_3,
      {Capability::Shader, Capability::Float16, Capability::Float64,
       Capability::Int8, Capability::Int16, Capability::Int64,
       Capability::StorageBuffer8BitAccess,
       Capability::StorageBuffer16BitAccess, Capability::GroupNonUniformShuffle,
       Capability::CooperativeMatrixKHR},
      {Extension::SPV_KHR_storage_buffer_storage_class,
       Extension::SPV_KHR_8bit_storage, Extension::SPV_KHR_16bit_storage,
       Extension::SPV_KHR_cooperative_matrix},
      context);
  return spirv::TargetEnvAttr::get(triple,
                                   spirv::getDefaultResourceLimits(context),
                                   spirv::ClientAPI::Vulkan);
}

/// Returns whether there was any barrier that orders buffers.
static bool convertBufferBarriers(gpu::GPUModuleOp shader) {
  using spirv::MemorySemantics;
  bool found = false;
  shader.walk([&](BarrierOp op) {
    found = true;
    IRRewriter(op).replaceOpWithNewOp<spirv::ControlBarrierOp>(
        op, spirv::Scope::Workgroup, spirv::Scope::Workgroup,
        MemorySemantics::AcquireRelease | MemorySemantics::UniformMemory |
            MemorySemantics::WorkgroupMemory);
  });
  return found;
}

/// Upstream's pattern is for one size of subgroup.
static void convertShuffle(gpu::ShuffleOp op) {
  Kit b(op.getLoc(), op);
  op.getShuffleResult().replaceAllUsesWith(
      spirv::GroupNonUniformShuffleXorOp::create(
          b, spirv::Scope::Subgroup, op.getValue(), op.getOffset()));
  op.erase();
}

/// Upstream's conversion leaves the results of a loop that never runs
/// undefined.
static void guardLoopResults(scf::ForOp loop) {
  Kit b(loop.getLoc(), loop);
  b.setInsertionPointAfter(loop);
  Value runs = b.createOrFold<arith::CmpIOp>(
      loop.getUnsignedCmp() ? arith::CmpIPredicate::ult
                            : arith::CmpIPredicate::slt,
      loop.getLowerBound(), loop.getUpperBound());
  if (matchPattern(runs, m_One()))
    return;
  for (auto [result, initial] :
       llvm::zip_equal(loop.getResults(), loop.getInitArgs())) {
    if (isa<gpu::MMAMatrixType>(result.getType()))
      continue;
    Value condition = runs;
    if (auto vector = dyn_cast<VectorType>(result.getType()))
      condition =
          vector::BroadcastOp::create(b, vector.clone(b.getI1Type()), runs);
    auto guarded = arith::SelectOp::create(b, condition, result, initial);
    result.replaceAllUsesExcept(guarded, guarded);
  }
}

template <typename... OpTs>
static bool reaches(Value pointer) {
  return llvm::any_of(pointer.getUsers(), [](Operation *user) {
    return isa<OpTs...>(user) || (isa<spirv::AccessChainOp>(user) &&
                                  reaches<OpTs...>(user->getResult(0)));
  });
}

/// Says how each buffer is used, and takes the push constants out of the
/// descriptor set that upstream puts every argument in.
static void decorateVariables(spirv::ModuleOp module, bool sharesWrites) {
  DenseSet<StringRef> written, shared;
  module.walk([&](spirv::AddressOfOp op) {
    if (reaches<spirv::StoreOp, spirv::AtomicOrOp>(op))
      written.insert(op.getVariable());
    if (sharesWrites || reaches<spirv::AtomicOrOp>(op))
      shared.insert(op.getVariable());
  });
  auto unit = UnitAttr::get(module.getContext());
  for (auto variable : module.getOps<spirv::GlobalVariableOp>()) {
    if (variable.storageClass() == spirv::StorageClass::PushConstant) {
      variable.removeBindingAttr();
      variable.removeDescriptorSetAttr();
    } else if (variable.storageClass() == spirv::StorageClass::StorageBuffer) {
      if (!written.contains(variable.getSymName()))
        variable->setAttr("non_writable", unit);
      else if (shared.contains(variable.getSymName()))
        variable->setAttr("coherent", unit);
    }
  }
}

/// Left alone, a driver reassociates: (x + 2^23) - 2^23 becomes x. It also
/// takes infinity times 0 for 0.
static void pinArithmetic(spirv::ModuleOp module) {
  module.walk([](Operation *op) {
    if (isa<spirv::FAddOp, spirv::FMulOp, spirv::FSubOp>(op))
      op->setAttr("no_contraction", UnitAttr::get(op->getContext()));
  });
}

/// Upstream stores part of a word with atomics that order no storage class,
/// which Vulkan forbids. They need no order: barriers give that.
static void relaxAtomics(spirv::ModuleOp module) {
  auto relax = [](auto op) { op.setSemantics(spirv::MemorySemantics::None); };
  module.walk([&](spirv::AtomicAndOp op) { relax(op); });
  module.walk([&](spirv::AtomicOrOp op) { relax(op); });
}

static void addRequirement(spirv::ModuleOp module, spirv::Capability capability,
                           std::optional<spirv::Extension> extension = {}) {
  spirv::VerCapExtAttr triple = *module.getVceTriple();
  SetVector<spirv::Capability> capabilities(llvm::from_range,
                                            triple.getCapabilities());
  SetVector<spirv::Extension> extensions(llvm::from_range,
                                         triple.getExtensions());
  capabilities.insert(capability);
  if (extension)
    extensions.insert(*extension);
  module.setVceTripleAttr(spirv::VerCapExtAttr::get(
      spirv::Version::V_1_3, capabilities.getArrayRef(),
      extensions.getArrayRef(), module.getContext()));
}

/// Matrices need Vulkan's memory model, in which a barrier orders only the
/// accesses that ask for it. Upstream also leaves bytes unsigned.
static void finishMatrices(spirv::ModuleOp module) {
  using spirv::MemorySemantics;
  using Operands = spirv::CooperativeMatrixOperandsKHR;
  module.setMemoryModel(spirv::MemoryModel::Vulkan);
  addRequirement(module, spirv::Capability::VulkanMemoryModel,
                 spirv::Extension::SPV_KHR_vulkan_memory_model);
  auto shared = spirv::MemoryAccessAttr::get(
      module.getContext(), spirv::MemoryAccess::NonPrivatePointer);
  module.walk([&](Operation *op) {
    if (auto barrier = dyn_cast<spirv::ControlBarrierOp>(op))
      barrier.setMemorySemantics(barrier.getMemorySemantics() |
                                 MemorySemantics::MakeAvailable |
                                 MemorySemantics::MakeVisible);
    if (auto product = dyn_cast<spirv::KHRCooperativeMatrixMulAddOp>(op);
        product && cast<spirv::CooperativeMatrixType>(product.getType())
                       .getElementType()
                       .isInteger())
      product.setMatrixOperands(Operands::ASigned | Operands::BSigned |
                                Operands::CSigned | Operands::ResultSigned);
    auto pointer = dyn_cast_if_present<spirv::PointerType>(
        op->getNumOperands() ? op->getOperand(0).getType() : nullptr);
    if (!pointer || pointer.getStorageClass() != spirv::StorageClass::Workgroup)
      return;
    if (isa<spirv::LoadOp, spirv::StoreOp>(op))
      op->setAttr("memory_access", shared);
    else if (isa<spirv::KHRCooperativeMatrixLoadOp,
                 spirv::KHRCooperativeMatrixStoreOp>(op))
      op->setAttr("memory_operand", shared);
  });
}

/// Upstream makes a struct a Block once for each storage class that has it, as
/// when a buffer is as long as the push constants. SPIR-V forbids the repeat.
static SmallVector<int32_t> dropRepeatedBlocks(ArrayRef<uint32_t> words) {
  SmallVector<int32_t> kept(words.take_front(spirv::kHeaderWordCount));
  DenseSet<uint32_t> blocks;
  for (words = words.drop_front(kept.size()); !words.empty();) {
    ArrayRef<uint32_t> instruction = words.take_front(words[0] >> 16);
    bool makesBlock =
        words[0] == spirv::getPrefixedOpcode(3, spirv::Opcode::OpDecorate) &&
        words[2] == static_cast<uint32_t>(spirv::Decoration::Block);
    if (!makesBlock || blocks.insert(words[1]).second)
      llvm::append_range(kept, instruction);
    words = words.drop_front(instruction.size());
  }
  return kept;
}

namespace {
struct ConvertToSPIRVPass : impl::ConvertToSPIRVPassBase<ConvertToSPIRVPass> {
  LogicalResult convert(gpu::GPUModuleOp shader) {
    auto has = [&](auto tag) {
      return shader.walk([](decltype(tag)) { return WalkResult::interrupt(); })
          .wasInterrupted();
    };
    bool hasMatrices = has(gpu::SubgroupMmaComputeOp()),
         hasSubgroups = has(gpu::SubgroupIdOp());
    spirv::TargetEnvAttr environment =
        getEnvironment(&getContext(), hasMatrices);
    shader.setTargetsAttr(ArrayAttr::get(&getContext(), environment));
    shader->setAttr(spirv::getTargetEnvAttrName(), environment);
    bool sharesWrites = convertBufferBarriers(shader);
    shader.walk(guardLoopResults);
    shader.walk(convertShuffle);

    SPIRVTypeConverter converter(environment);
    ScfToSPIRVContext loops;
    RewritePatternSet patterns(&getContext());
    arith::populateArithToSPIRVPatterns(converter, patterns);
    populateGPUToSPIRVPatterns(converter, patterns);
    populateMMAToSPIRVCoopMatrixTypeConversion(converter);
    populateGpuWMMAToSPIRVCoopMatrixKHRConversionPatterns(converter, patterns);
    populateMathToSPIRVPatterns(converter, patterns);
    populateMemRefToSPIRVPatterns(converter, patterns);
    populateSCFToSPIRVPatterns(converter, loops, patterns);
    populateVectorToSPIRVPatterns(converter, patterns);
    ub::populateUBToSPIRVConversionPatterns(converter, patterns);
    StringAttr name = shader.getSymNameAttr();
    Block *block = shader->getBlock();
    Operation *after = shader->getNextNode();
    if (failed(applyFullConversion(shader,
                                   *SPIRVConversionTarget::get(environment),
                                   std::move(patterns))))
      return failure();

    auto module =
        cast<spirv::ModuleOp>(after ? after->getPrevNode() : &block->back());
    module.setSymNameAttr(name);
    // Upstream asks SPIR-V 1.6 of matrices, though 1.3 has their extension.
    auto run = [&](std::unique_ptr<Pass> pass, spirv::TargetEnvAttr allowed) {
      module->setAttr(spirv::getTargetEnvAttrName(), allowed);
      OpPassManager passes(spirv::ModuleOp::getOperationName());
      passes.addPass(std::move(pass));
      return runPipeline(passes, module);
    };
    if (failed(run(spirv::createSPIRVLowerABIAttributesPass(),
                   getEnvironment(&getContext(), false))) ||
        failed(run(spirv::createSPIRVUpdateVCEPass(), environment)))
      return failure();
    module->removeAttr(spirv::getTargetEnvAttrName());
    if (hasSubgroups)
      addRequirement(module, spirv::Capability::GroupNonUniform);
    if (hasMatrices)
      finishMatrices(module);
    decorateVariables(module, sharesWrites);
    pinArithmetic(module);
    relaxAtomics(module);
    return success();
  }

  void runOnOperation() override {
    for (auto shader :
         llvm::make_early_inc_range(getOperation().getOps<gpu::GPUModuleOp>()))
      if (failed(convert(shader)))
        signalPassFailure();
  }
};

struct SerializeShadersPass
    : impl::SerializeShadersPassBase<SerializeShadersPass> {
  void runOnOperation() override {
    auto shaders = getOperation()->getAttrOfType<ArrayAttr>(shadersAttrName);
    if (!shaders)
      return;
    Builder b(&getContext());
    SymbolTable symbols(getOperation());
    SmallVector<Attribute> entries;
    for (auto shader : shaders.getAsRange<DictionaryAttr>()) {
      auto module =
          symbols.lookup<spirv::ModuleOp>(shader.getAs<StringAttr>("name"));
      if (!module) {
        getOperation().emitError("there is no spirv.module for ") << shader;
        return signalPassFailure();
      }
      SmallVector<uint32_t> words;
      spirv::SerializationOptions options;
      options.emitSymbolName = false;
      if (failed(spirv::serialize(module, words, options)))
        return signalPassFailure();
      symbols.erase(module);
      NamedAttrList entry(shader);
      entry.set("code", b.getDenseI32ArrayAttr(dropRepeatedBlocks(words)));
      entries.push_back(entry.getDictionary(&getContext()));
    }
    getOperation()->setAttr(shadersAttrName, b.getArrayAttr(entries));
  }
};
} // namespace

} // namespace mlir::nn::kernel
