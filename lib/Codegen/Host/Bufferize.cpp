// The pass around the bufferizer: the model's signature, and its replacement by
// the host program.

#include "Bufferizer.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "nn/Codegen/Host/Passes.h.inc"

/// Describes the arguments or the results: for each its type and its `nn.`
/// attributes, without that prefix.
static FailureOr<ArrayAttr> describe(func::FuncOp model, TypeRange types,
                                     ArrayAttr attributes, StringRef kind,
                                     StringRef defaultName) {
  Builder b(model.getContext());
  SmallVector<Attribute> entries;
  for (auto [position, type] : llvm::enumerate(types)) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!isTensor(type))
      return emitError(model.getLoc())
             << kind << " " << position << " has type " << type << "; "
             << (isa<TensorType>(type)
                     ? suggestTensorType(type)
                     : "a compiled model takes and returns ranked tensors, of "
                       "rank 0 for a number");
    NamedAttrList entry;
    entry.set("name", b.getStringAttr(defaultName + Twine(position)));
    if (attributes)
      for (NamedAttribute attribute :
           cast<DictionaryAttr>(attributes[position]))
        if (StringRef key = attribute.getName(); key.consume_front("nn."))
          entry.set(key, attribute.getValue());
    if (entry.get("seed") && kind == "input")
      continue;
    if (entry.erase("unsigned"))
      tensor = tensor.clone(
          b.getIntegerType(tensor.getElementTypeBitWidth(), false));
    entry.set("type", TypeAttr::get(tensor));
    entries.push_back(entry.getDictionary(b.getContext()));
  }
  return b.getArrayAttr(entries);
}

namespace {
struct BufferizePass : impl::BufferizePassBase<BufferizePass> {
  using Base::Base;

  LogicalResult run(ModuleOp module) {
    auto model = llvm::hasSingleElement(*module.getBody())
                     ? dyn_cast<func::FuncOp>(module.getBody()->front())
                     : nullptr;
    if (module->hasAttr("nn.inputs"))
      return emitError(module.getLoc(), "the module is on buffers already");
    if (!model || !model.getBody().hasOneBlock())
      return emitError(module.getLoc(),
                       "expected one function of one block; recursion, "
                       "external functions, globals and unstructured control "
                       "flow cannot be compiled");
    FailureOr<ArrayAttr> inputs =
        describe(model, model.getArgumentTypes(), model.getAllArgAttrs(),
                 "input", "arg");
    FailureOr<ArrayAttr> outputs =
        describe(model, model.getResultTypes(), model.getAllResultAttrs(),
                 "output", "result");
    if (failed(inputs) || failed(outputs))
      return failure();
    module->setAttr("nn.inputs", *inputs);
    module->setAttr("nn.outputs", *outputs);

    OpBuilder b(model);
    auto host = HostOp::create(b, model.getLoc(), HostKind::Run,
                               HostOp::getEntryName(HostKind::Run));
    host.getBody().emplaceBlock();
    if (failed(Bufferizer(model, host, inPlace).run())) {
      host.erase();
      return failure();
    }
    model.erase();
    return success();
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
