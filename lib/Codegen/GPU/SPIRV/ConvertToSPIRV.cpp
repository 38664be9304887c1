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
#include "mlir/Target/SPIRV/Serialization.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_CONVERTTOSPIRVPASS
#define GEN_PASS_DEF_SERIALIZESHADERSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

/// What a shader may use. It declares only what it does use, and the runtime
/// checks that against the device.
static spirv::TargetEnvAttr getEnvironment(MLIRContext *context) {
  using spirv::Capability, spirv::Extension;
  auto triple = spirv::VerCapExtAttr::get(
      spirv::Version::V_1_3,
      {Capability::Shader, Capability::Float16, Capability::Float64,
       Capability::Int8, Capability::Int16, Capability::Int64,
       Capability::StorageBuffer8BitAccess,
       Capability::StorageBuffer16BitAccess},
      {Extension::SPV_KHR_storage_buffer_storage_class,
       Extension::SPV_KHR_8bit_storage, Extension::SPV_KHR_16bit_storage},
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
    Value condition = runs;
    if (auto vector = dyn_cast<VectorType>(result.getType()))
      condition =
          vector::BroadcastOp::create(b, vector.clone(b.getI1Type()), runs);
    auto guarded = arith::SelectOp::create(b, condition, result, initial);
    result.replaceAllUsesExcept(guarded, guarded);
  }
}

static bool isStoredThrough(Value pointer) {
  return llvm::any_of(pointer.getUsers(), [](Operation *user) {
    return isa<spirv::StoreOp>(user) || (isa<spirv::AccessChainOp>(user) &&
                                         isStoredThrough(user->getResult(0)));
  });
}

/// Says how each buffer is used, and takes the push constants out of the
/// descriptor set that upstream puts every argument in.
static void decorateVariables(spirv::ModuleOp module, bool sharesWrites) {
  DenseSet<StringRef> written;
  module.walk([&](spirv::AddressOfOp op) {
    if (isStoredThrough(op))
      written.insert(op.getVariable());
  });
  auto unit = UnitAttr::get(module.getContext());
  for (auto variable : module.getOps<spirv::GlobalVariableOp>()) {
    if (variable.storageClass() == spirv::StorageClass::PushConstant) {
      variable.removeBindingAttr();
      variable.removeDescriptorSetAttr();
    } else if (variable.storageClass() == spirv::StorageClass::StorageBuffer) {
      if (!written.contains(variable.getSymName()))
        variable->setAttr("non_writable", unit);
      else if (sharesWrites)
        variable->setAttr("coherent", unit);
    }
  }
}

/// Left alone, a driver reassociates: (x + 2^23) - 2^23 becomes x.
static void pinAdditions(spirv::ModuleOp module) {
  module.walk([](Operation *op) {
    if (isa<spirv::FAddOp, spirv::FSubOp>(op))
      op->setAttr("no_contraction", UnitAttr::get(op->getContext()));
  });
}

namespace {
struct ConvertToSPIRVPass : impl::ConvertToSPIRVPassBase<ConvertToSPIRVPass> {
  LogicalResult convert(gpu::GPUModuleOp shader) {
    spirv::TargetEnvAttr environment = getEnvironment(&getContext());
    shader.setTargetsAttr(ArrayAttr::get(&getContext(), environment));
    shader->setAttr(spirv::getTargetEnvAttrName(), environment);
    bool sharesWrites = convertBufferBarriers(shader);
    shader.walk(guardLoopResults);

    SPIRVTypeConverter converter(environment);
    ScfToSPIRVContext loops;
    RewritePatternSet patterns(&getContext());
    arith::populateArithToSPIRVPatterns(converter, patterns);
    populateGPUToSPIRVPatterns(converter, patterns);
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
    module->setAttr(spirv::getTargetEnvAttrName(), environment);
    OpPassManager passes(spirv::ModuleOp::getOperationName());
    passes.addPass(spirv::createSPIRVLowerABIAttributesPass());
    passes.addPass(spirv::createSPIRVUpdateVCEPass());
    if (failed(runPipeline(passes, module)))
      return failure();
    module->removeAttr(spirv::getTargetEnvAttrName());
    decorateVariables(module, sharesWrites);
    pinAdditions(module);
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
      entry.set("code", b.getDenseI32ArrayAttr(
                            SmallVector<int32_t>(words.begin(), words.end())));
      entries.push_back(entry.getDictionary(&getContext()));
    }
    getOperation()->setAttr(shadersAttrName, b.getArrayAttr(entries));
  }
};
} // namespace

} // namespace mlir::nn::kernel
