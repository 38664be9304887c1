#include "Forms.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_ADDSHADERFORMSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

// Every Vulkan device has this many.
constexpr int64_t fewBindings = 4;

namespace {
/// What a shader computes on, besides booleans and 32-bit numbers.
struct TypeSurvey {
  explicit TypeSurvey(Operation *shader) {
    shader->walk([&](Operation *op) {
      for (Type type :
           llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes())) {
        Type element = getElementTypeOrSelf(getElementTypeOrSelf(type));
        unsigned bits =
            element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 32;
        if (bits == 1 || bits == 32)
          continue;
        hasOthers = true;
        canEmulate &= !element.isF64() && !isa<VectorType>(type) &&
                      !isa<arith::MulSIExtendedOp, arith::MulUIExtendedOp,
                           arith::AddUIExtendedOp>(op) &&
                      (!isa<math::MathDialect>(op->getDialect()) ||
                       isa<math::AbsIOp>(op));
      }
    });
  }

  bool hasOthers = false, canEmulate = true;
};

struct AddShaderFormsPass : impl::AddShaderFormsPassBase<AddShaderFormsPass> {
  /// Makes a copy of `shader` the fallback of the entry at `position`, and
  /// moves both on to the copy.
  gpu::GPUFuncOp addForm(SymbolTable &symbols, gpu::GPUModuleOp &shader,
                         size_t &position, StringRef name) {
    Builder b(shader);
    shader = shader.clone();
    shader.setSymName((shader.getSymName() + "_" + name).str());
    symbols.insert(shader);
    NamedAttrList entry = entries[position];
    entry.set("name", shader.getSymNameAttr());
    entry.set("optional", b.getUnitAttr());
    if (auto label = dyn_cast_if_present<StringAttr>(entry.get("label")))
      entry.set("label", b.getStringAttr(label.getValue() + " " + name));
    entries[position].set("fallback", b.getI64IntegerAttr(entries.size()));
    position = entries.size();
    entries.push_back(entry);
    return *shader.getOps<gpu::GPUFuncOp>().begin();
  }

  LogicalResult addForms(SymbolTable &symbols, size_t position) {
    Builder b(&getContext());
    NamedAttrList entry = entries[position];
    auto shader =
        symbols.lookup<gpu::GPUModuleOp>(cast<StringAttr>(entry.get("name")));
    if (!shader || !llvm::hasSingleElement(shader.getOps<gpu::GPUFuncOp>()))
      return getOperation().emitError("there is no gpu.module for ")
             << entry.get("name");
    if (entry.get("optional") || entry.get("fallback"))
      return success();
    TypeSurvey types(shader);
    if (!types.canEmulate)
      return success();
    if (types.hasOthers) {
      gpu::GPUFuncOp words = addForm(symbols, shader, position, "words");
      emulateNarrowTypes(words);
      OpPassManager cleanUp(gpu::GPUModuleOp::getOperationName());
      cleanUp.addPass(createCanonicalizerPass());
      cleanUp.addPass(createCSEPass());
      if (failed(emulateWideIntegers(words)) ||
          failed(runPipeline(cleanUp, shader)))
        return failure();
      entries[position].set("shared_bytes",
                            b.getI64IntegerAttr(countSharedBytes(words)));
    }
    int64_t bindings = cast<IntegerAttr>(entry.get("bindings")).getInt();
    if (bindings > fewBindings) {
      bindings -= poolBindings(addForm(symbols, shader, position, "pooled"));
      entries[position].set("bindings", b.getI64IntegerAttr(bindings));
      entries[position].set("pooled", b.getUnitAttr());
    }
    return success();
  }

  void runOnOperation() override {
    auto shaders = getOperation()->getAttrOfType<ArrayAttr>(shadersAttrName);
    if (!shaders)
      return;
    entries.assign(shaders.getAsRange<DictionaryAttr>().begin(),
                   shaders.getAsRange<DictionaryAttr>().end());
    SymbolTable symbols(getOperation());
    for (size_t position = 0; position < shaders.size(); ++position)
      if (failed(addForms(symbols, position)))
        return signalPassFailure();
    auto all =
        llvm::map_to_vector(entries, [&](NamedAttrList &entry) -> Attribute {
          return entry.getDictionary(&getContext());
        });
    getOperation()->setAttr(shadersAttrName,
                            ArrayAttr::get(&getContext(), all));
  }

  SmallVector<NamedAttrList, 0> entries;
};
} // namespace

} // namespace mlir::nn::kernel
