// Gives the host program the signatures that the runtime calls:
//
//   i32 nn_model_shapes(input_dims, output_dims, workspace_bytes)
//   i32 nn_model_run(context, input_dims, inputs, outputs, workspace)

#include "RuntimeCalls.h"

#include "nn/Codegen/Common/Index.h"

#include "llvm/ADT/MapVector.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_LOWERHOSTPASS
#include "nn/Codegen/CPU/Passes.h.inc"

constexpr StringLiteral weightsSymbol = "nn_weights";

/// The name of the source node behind a dispatch, or else its kernel's.
static StringAttr getSiteName(DispatchOp op) {
  auto name = op.getLoc()->findInstanceOf<NameLoc>();
  return name ? name.getName() : op.getKernelAttr().getAttr();
}

namespace {
class HostLowering {
public:
  explicit HostLowering(ModuleOp module)
      : module(module), symbols(module),
        b(module.getLoc(), module.getContext()),
        pointer(b.getType<LLVM::LLVMPointerType>()) {}

  void run() {
    if (auto weights = module->removeAttr(weightsAttrName)) {
      auto type = LLVM::LLVMArrayType::get(
          b.getI8Type(), cast<ElementsAttr>(weights).getNumElements());
      symbols.insert(LLVM::GlobalOp::create(
          b, type, /*isConstant=*/true, LLVM::Linkage::External, weightsSymbol,
          weights, bufferAlignment));
    }
    // A function's parts extend its name, and take the same arguments.
    for (func::FuncOp function :
         llvm::to_vector(module.getOps<func::FuncOp>())) {
      if (function.getName().starts_with(shapesFunctionName))
        lowerShapes(function);
      else if (function.getName().starts_with(runFunctionName))
        lowerRun(function);
    }
    module->setAttr("nn.messages", b.getArrayAttr(llvm::to_vector(
                                       llvm::make_first_range(messages))));
    module->setAttr("nn.kernels", b.getArrayAttr(sites));
  }

private:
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

  void lowerDispatch(DispatchOp op, int64_t site) {
    auto whenProfiling = [&](StringRef name, ArrayRef<Index> more) {
      emitDetour(isProfiling, true, [&](Block *after) {
        Values arguments = {context};
        llvm::append_range(arguments, toValues(b, more));
        callRuntime(b, symbols, name, {}, arguments);
        cf::BranchOp::create(b, after);
      });
    };
    whenProfiling("nnrt_profile_begin", {});
    func::CallOp::create(b, op.getKernel(), TypeRange(), op.getArguments());
    whenProfiling("nnrt_profile_end", {site, Index(b, op.getFlops())});
  }

  /// Calls a part of `function`, and returns its status if it fails.
  void lowerCall(func::FuncOp function, func::CallOp op) {
    Value status = func::CallOp::create(b, op.getCallee(), b.getI32Type(),
                                        function.getArguments())
                       .getResult(0);
    Value failed =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ne, status,
                              arith::ConstantIntOp::create(b, 0, 32));
    emitDetour(failed, true,
               [&](Block *) { func::ReturnOp::create(b, status); });
  }

  void lowerBody(func::FuncOp function) {
    SmallVector<Operation *> ops;
    for (Operation &op : function.getOps()) {
      ops.push_back(&op);
      if (auto check = dyn_cast<cf::AssertOp>(op))
        messages.try_emplace(check.getMsgAttr(), messages.size() + 1);
      if (auto dispatch = dyn_cast<DispatchOp>(op))
        sites.push_back(
            b.getDictionaryAttr(b.getNamedAttr("name", getSiteName(dispatch))));
    }
    // Backwards, each split of a block moves only a few ops.
    int64_t site = sites.size();
    for (Operation *operation : llvm::reverse(ops)) {
      b.setInsertionPoint(operation);
      b.setLoc(operation->getLoc());
      auto replace = [&](Value value) {
        Value result = operation->getResult(0);
        result.replaceAllUsesWith(emitCast(b, value, result.getType()));
      };
      if (auto op = dyn_cast<BaseOp>(operation)) {
        replace(getBase(op));
      } else if (auto op = dyn_cast<InputDimOp>(operation)) {
        replace(load(inputDims, b.getI64Type(), op.getPosition()));
      } else if (auto op = dyn_cast<ShapesOp>(operation)) {
        store(op.getWorkspaceBytes(), workspaceBytes, 0);
        for (auto [position, dim] : llvm::enumerate(op.getOutputDims()))
          store(dim, outputDims, position);
      } else if (auto op = dyn_cast<cf::AssertOp>(operation)) {
        emitDetour(op.getArg(), false, [&](Block *) {
          emitReturn(messages.lookup(op.getMsgAttr()));
        });
      } else if (auto op = dyn_cast<DispatchOp>(operation)) {
        lowerDispatch(op, --site);
      } else if (auto op = dyn_cast<func::CallOp>(operation);
                 op && op.getCallee().starts_with(function.getName())) {
        lowerCall(function, op);
      } else if (isa<func::ReturnOp>(operation)) {
        emitReturn(0);
      } else {
        continue;
      }
      operation->erase();
    }
  }

  ModuleOp module;
  SymbolTable symbols;
  ImplicitLocOpBuilder b;
  Type pointer;
  Value context, inputDims, outputDims, workspaceBytes, inputs, outputs,
      workspace, isProfiling;
  /// Each message, and the status that stands for it.
  llvm::MapVector<Attribute, int32_t> messages;
  SmallVector<Attribute> sites;
};

struct LowerHostPass : impl::LowerHostPassBase<LowerHostPass> {
  void runOnOperation() override { HostLowering(getOperation()).run(); }
};
} // namespace

} // namespace mlir::nn::kernel
