#include "Forms.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_ADDSHADERFORMSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

// What every device has.
constexpr int64_t vulkanBindings = 4, webBindings = 8;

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
        hasOnlyHalves &= element.isF16() && !isa<arith::BitcastOp>(op);
        canEmulate &= !element.isF64() && !isa<VectorType>(type) &&
                      !isa<arith::MulSIExtendedOp, arith::MulUIExtendedOp,
                           arith::AddUIExtendedOp>(op) &&
                      (!isa<math::MathDialect>(op->getDialect()) ||
                       isa<math::AbsIOp>(op));
      }
    });
  }

  bool hasOthers = false, hasOnlyHalves = true, canEmulate = true;
};

struct AddShaderFormsPass : impl::AddShaderFormsPassBase<AddShaderFormsPass> {
  /// Starts another form. With `keeps`, that is a copy which becomes the
  /// fallback of the entry at `position`, and both move on to it.
  gpu::GPUFuncOp addForm(SymbolTable &symbols, gpu::GPUModuleOp &shader,
                         size_t &position, StringRef name, bool keeps) {
    Builder b(shader);
    if (keeps) {
      shader = shader.clone();
      shader.setSymName((shader.getSymName() + "_" + name).str());
      symbols.insert(shader);
      NamedAttrList entry = entries[position];
      entry.set("name", shader.getSymNameAttr());
      entry.set("optional", b.getUnitAttr());
      entries[position].set("fallback", b.getI64IntegerAttr(entries.size()));
      position = entries.size();
      entries.push_back(entry);
    }
    if (auto label =
            dyn_cast_if_present<StringAttr>(entries[position].get("label")))
      entries[position].set("label",
                            b.getStringAttr(label.getValue() + " " + name));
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
    auto target = getOperation()->getAttrOfType<TargetAttr>(TargetAttr::kName);
    bool isWeb = target && target.isWebGpu();
    if ((entry.get("optional") && !isWeb) || entry.get("fallback") ||
        entry.get("pooled"))
      return success();
    TypeSurvey types(shader);
    if (!types.canEmulate)
      return success();
    int64_t bindings = cast<IntegerAttr>(entry.get("bindings")).getInt();
    bool pools = bindings > (isWeb ? webBindings : vulkanBindings);
    if (types.hasOthers) {
      gpu::GPUFuncOp words = addForm(symbols, shader, position, "words",
                                     !isWeb || (types.hasOnlyHalves && !pools));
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
    if (pools) {
      bindings -=
          poolBindings(addForm(symbols, shader, position, "pooled", !isWeb));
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
