// Gives the host program the signatures that the runtime calls:
//
//   i32 nn_model_shapes(input_dims, output_dims, workspace_bytes)
//   i32 nn_model_run(context, input_dims, inputs, outputs, workspace)
//
// A part takes what its entry point does, and a kernel also takes the context.
// If a check on shapes fails, `workspace_bytes` may get the two extents that it
// compared, as a pair of i32. If the heap fails, the result is -1.

#include "PassDetail.h"

#include "nn/Codegen/Host/RuntimeCalls.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_LOWERHOSTPASS
#include "nn/Codegen/Host/Passes.h.inc"

constexpr StringLiteral weightsSymbol = "nn_weights";

/// Fails unless every earlier step has had its turn on `host`.
static LogicalResult checkIsReady(HostOp host) {
  for (Operation &op : host.getOps()) {
    auto report = dyn_cast<ShapesOp>(op);
    if (op.getNumRegions() != 0 || isa<AllocOp, ConstantOp, PackedOp>(op) ||
        (report &&
         (host.getKind() != HostKind::Shapes || !report.getWorkspaceBytes())))
      return op.emitOpError("must be lowered before the host program is");
  }
  return success();
}

namespace {
class HostLowering {
public:
  explicit HostLowering(ModuleOp module)
      : module(module), symbols(module),
        b(module.getLoc(), module.getContext()),
        pointer(b.getType<LLVM::LLVMPointerType>()) {}

  void run() {
    for (Operation &op : llvm::make_early_inc_range(module.getOps())) {
      b.setLoc(op.getLoc());
      b.setInsertionPoint(&op);
      if (auto weights = dyn_cast<WeightsOp>(op)) {
        defineWeights(weights.getValue());
        weights.erase();
      } else if (auto kernel = dyn_cast<FuncOp>(op)) {
        lowerKernel(kernel);
      } else if (auto host = dyn_cast<HostOp>(op)) {
        host.getKind() == HostKind::Run ? lowerRun(replace(host))
                                        : lowerShapes(replace(host));
      }
    }
    b.setInsertionPointToStart(module.getBody());
    if (module->hasAttr(sharedWeightsAttrName))
      defineWeights({});
    // What is left must parse without the internal dialect.
    if (auto target =
            dyn_cast_or_null<TargetAttr>(module->removeAttr(TargetAttr::kName)))
      module->setAttr(
          "nn.target",
          b.getDictionaryAttr(
              {b.getNamedAttr("name", b.getStringAttr(target.getName())),
               b.getNamedAttr("cpu", b.getStringAttr(target.getProcessor()))}));
    module->setAttr("nn.messages", b.getArrayAttr(llvm::to_vector(
                                       llvm::make_first_range(messages))));
    module->setAttr("nn.kernels", b.getArrayAttr(sites));
    if (numSlots)
      module->setAttr("nn.slots", b.getI64IntegerAttr(numSlots));
  }

private:
  /// Without `bytes`, only declares them.
  void defineWeights(ElementsAttr bytes) {
    auto type = LLVM::LLVMArrayType::get(b.getI8Type(),
                                         bytes ? bytes.getNumElements() : 0);
    LLVM::GlobalOp::create(b, type, /*isConstant=*/true,
                           LLVM::Linkage::External, weightsSymbol, bytes,
                           bufferAlignment);
  }

  /// Moves the body of a kernel or of a host function to a `func.func`.
  func::FuncOp replace(Operation *op) {
    Region &body = op->getRegion(0);
    auto function =
        func::FuncOp::create(b, SymbolTable::getSymbolName(op),
                             b.getFunctionType(body.getArgumentTypes(), {}));
    function.getBody().takeBody(body);
    if (auto host = dyn_cast<HostOp>(op); host && host.getPart()) {
      function.setPrivate();
      function.setNoInline(true);
    }
    symbols.erase(op);
    return function;
  }

  void lowerKernel(FuncOp kernel) {
    func::FuncOp function = replace(kernel);
    markAsKernel(function);
    (void)function.insertArgument(function.getNumArguments(),
                                  b.getType<BufferType>(), {}, b.getLoc());
    function.walk([&](Operation *op) {
      if (isa<BaseOp>(op))
        IRRewriter(op).replaceOp(op, function.getArguments().back());
      else if (isa<ReturnOp>(op))
        IRRewriter(op).replaceOpWithNewOp<func::ReturnOp>(op);
    });
  }

  void lowerShapes(func::FuncOp function) {
    Values arguments = addArguments(function, 3);
    inputDims = arguments[0];
    outputDims = arguments[1];
    workspaceBytes = arguments[2];
    lowerBody(function);
  }

  void lowerRun(func::FuncOp function) {
    Values arguments = addArguments(function, 5);
    context = arguments[0];
    inputDims = arguments[1];
    inputs = arguments[2];
    outputs = arguments[3];
    workspace = arguments[4];
    workspaceBytes = {};
    Value profile = callRuntime(b, symbols, "nnrt_profile", pointer, context);
    isProfiling = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, profile,
                                       LLVM::ZeroOp::create(b, pointer));
    lowerBody(function);
  }

  Values addArguments(func::FuncOp function, unsigned count) {
    Values arguments;
    for (unsigned i = 0; i < count; ++i)
      arguments.push_back(function.front().addArgument(pointer, b.getLoc()));
    function.setType(
        b.getFunctionType(ValueRange(arguments).getTypes(), b.getI32Type()));
    b.setInsertionPointToStart(&function.front());
    return arguments;
  }

  Value element(Value array, Type type, int32_t position) {
    return LLVM::GEPOp::create(b, pointer, type, array,
                               ArrayRef<LLVM::GEPArg>(position));
  }

  Value load(Value array, Type type, int32_t position) {
    return LLVM::LoadOp::create(b, type, element(array, type, position));
  }

  void store(Value index, Value array, int32_t position) {
    Value wide = emitCast(b, index, b.getI64Type());
    LLVM::StoreOp::create(b, wide, element(array, b.getI64Type(), position));
  }

  void emitReturn(int32_t status) {
    func::ReturnOp::create(
        b, arith::ConstantIntOp::create(b, status, 32).getResult());
  }

  /// Stores the extents that a false `condition` compared last, if they fit.
  void reportComparison(Value condition) {
    while (auto either = condition.getDefiningOp<arith::OrIOp>())
      condition = either.getRhs();
    auto comparison = condition.getDefiningOp<arith::CmpIOp>();
    if (!comparison || !comparison.getLhs().getType().isIndex())
      return;
    for (auto [position, operand] : llvm::enumerate(comparison.getOperands())) {
      Scalar extent = b.scalar(operand), narrow = extent.to(b.getI32Type());
      Scalar fits = narrow.to(b.getIndexType()) == extent;
      LLVM::StoreOp::create(b, fits.select(narrow, INT32_MIN),
                            element(workspaceBytes, b.getI32Type(), position));
    }
  }

  Value getBase(BaseOp op) {
    switch (op.getKind()) {
    case BaseKind::Input:
      return load(inputs, pointer, op.getPosition());
    case BaseKind::Output:
      return load(outputs, pointer, op.getPosition());
    case BaseKind::Workspace:
      return workspace;
    case BaseKind::Weights:
      return LLVM::AddressOfOp::create(b, pointer, weightsSymbol);
    case BaseKind::Context:
      return context;
    case BaseKind::Packed:
      return ask("nnrt_packed_weights", pointer);
    }
    llvm_unreachable("all kinds are handled");
  }

  /// Emits a detour from the insertion point, taken if `condition` is `when`.
  /// `body` gets the block where the code goes on.
  void emitDetour(Value condition, bool when,
                  function_ref<void(Block *)> body) {
    Block *before = b.getInsertionBlock();
    Block *after = before->splitBlock(b.getInsertionPoint());
    Block *detour = b.createBlock(after);
    body(after);
    b.setInsertionPointToEnd(before);
    cf::CondBranchOp::create(b, condition, when ? detour : after,
                             when ? after : detour);
    b.setInsertionPointToStart(after);
  }

  /// Without a profile, the call costs two predictable branches more.
  void lowerDispatch(DispatchOp op, int64_t site) {
    auto whenProfiling = [&](StringRef name, ArrayRef<Extent> more) {
      emitDetour(isProfiling, true, [&](Block *after) {
        Values arguments = {context};
        llvm::append_range(arguments, b.materialize(more));
        callRuntime(b, symbols, name, {}, arguments);
        cf::BranchOp::create(b, after);
      });
    };
    whenProfiling("nnrt_profile_begin", {});
    Values arguments = op.getArguments();
    arguments.push_back(emitCast(b, context, b.getType<BufferType>()));
    func::CallOp::create(b, op.getKernel(), TypeRange(), arguments);
    whenProfiling("nnrt_profile_end", {site, b.extent(op.getFlops())});
  }

  /// Calls a part of `function`, and returns its status if it fails.
  void lowerCall(func::FuncOp function, CallOp op) {
    Value status = func::CallOp::create(b, op.getCallee(), b.getI32Type(),
                                        function.getArguments())
                       .getResult(0);
    Value failed =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ne, status,
                              arith::ConstantIntOp::create(b, 0, 32));
    emitDetour(failed, true,
               [&](Block *) { func::ReturnOp::create(b, status); });
  }

  /// Calls the runtime with the context and `arguments`.
  Value ask(StringRef name, Type result, Values arguments = {}) {
    arguments.insert(arguments.begin(), context);
    return callRuntime(b, symbols, name, result, arguments);
  }

  Value numberSlot(int64_t slot) {
    numSlots = std::max(numSlots, slot + 1);
    return b.materialize(slot);
  }

  Value lowerReserve(ReserveOp op) {
    Value memory =
        ask("nnrt_reserve", pointer, {numberSlot(op.getSlot()), op.getBytes()});
    Value isNull = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, memory,
                                        LLVM::ZeroOp::create(b, pointer));
    emitDetour(isNull, true, [&](Block *) { emitReturn(-1); });
    return memory;
  }

  void lowerReport(ReportOp op) {
    Value position = b.materialize(op.getPosition());
    for (auto [axis, dim] : llvm::enumerate(op.getDims()))
      ask("nnrt_report_extent", {}, {position, b.materialize(axis), dim});
    if (op.getContents())
      ask("nnrt_report_contents", {}, {position, op.getContents()});
  }

  void lowerBody(func::FuncOp function) {
    SmallVector<Operation *> ops;
    for (Operation &op : function.getOps()) {
      ops.push_back(&op);
      if (auto check = dyn_cast<cf::AssertOp>(op))
        messages.try_emplace(check.getMsgAttr(), messages.size() + 1);
      if (auto dispatch = dyn_cast<DispatchOp>(op))
        sites.push_back(b.getDictionaryAttr(
            b.getNamedAttr("name", dispatch.getSiteName())));
    }
    // Backwards, each split of a block moves only a few ops.
    int64_t site = sites.size();
    for (Operation *operation : llvm::reverse(ops)) {
      b.setInsertionPoint(operation);
      b.setLoc(operation->getLoc());
      auto replaceBy = [&](Value value) {
        Value result = operation->getResult(0);
        result.replaceAllUsesWith(emitCast(b, value, result.getType()));
      };
      if (auto op = dyn_cast<BaseOp>(operation)) {
        replaceBy(getBase(op));
      } else if (auto op = dyn_cast<InputDimOp>(operation)) {
        replaceBy(load(inputDims, b.getI64Type(), op.getPosition()));
      } else if (auto op = dyn_cast<ReserveOp>(operation)) {
        replaceBy(lowerReserve(op));
      } else if (auto op = dyn_cast<ReleaseOp>(operation)) {
        ask("nnrt_release", {}, {numberSlot(op.getSlot())});
      } else if (auto op = dyn_cast<ReportOp>(operation)) {
        lowerReport(op);
      } else if (isa<SeedOp>(operation)) {
        replaceBy(ask("nnrt_seed", b.getI64Type()));
      } else if (auto op = dyn_cast<ShapesOp>(operation)) {
        store(op.getWorkspaceBytes(), workspaceBytes, 0);
        for (auto [position, dim] : llvm::enumerate(op.getOutputDims()))
          store(dim, outputDims, position);
      } else if (auto op = dyn_cast<cf::AssertOp>(operation)) {
        emitDetour(op.getArg(), false, [&](Block *) {
          if (workspaceBytes)
            reportComparison(op.getArg());
          emitReturn(messages.lookup(op.getMsgAttr()));
        });
      } else if (auto op = dyn_cast<DispatchOp>(operation)) {
        lowerDispatch(op, --site);
      } else if (auto op = dyn_cast<CallOp>(operation)) {
        lowerCall(function, op);
      } else if (isa<ReturnOp>(operation)) {
        emitReturn(0);
      } else {
        continue;
      }
      operation->erase();
    }
  }

  ModuleOp module;
  SymbolTable symbols;
  Kit b;
  Type pointer;
  Value context, inputDims, outputDims, workspaceBytes, inputs, outputs,
      workspace, isProfiling;
  /// Each message, and the status that stands for it.
  llvm::MapVector<Attribute, int32_t> messages;
  SmallVector<Attribute> sites;
  int64_t numSlots = 0;
};

struct LowerHostPass : impl::LowerHostPassBase<LowerHostPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!HostOp::find(module, HostKind::Run) ||
        !HostOp::find(module, HostKind::Shapes)) {
      emitError(
          module.getLoc(),
          "expected both entry points, as --nnk-split-shapes leaves them");
      return signalPassFailure();
    }
    for (HostOp host : module.getOps<HostOp>())
      if (failed(checkIsReady(host)))
        return signalPassFailure();
    HostLowering(module).run();
  }
};
} // namespace

} // namespace mlir::nn::kernel
