// Splits each launch into a shader and the runtime calls that dispatch it.
//
// The views that a launch uses become its bindings, in order of first use, and
// the scalars its push constants. The kernel keeps only the calls that set
// them.

#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Access.h"

#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_OUTLINESHADERSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

// Every Vulkan device has 128 bytes of push constants.
constexpr int64_t maxPushWords = 32;
// lavapipe silently ends an invocation's loops after about this many
// iterations.
constexpr double maxSafeIterations = 60000;

static MemRefType inStorage(Type type, spirv::StorageClass storage) {
  return MemRefType::Builder(cast<MemRefType>(type))
      .setMemorySpace(spirv::StorageClassAttr::get(type.getContext(), storage));
}

static std::optional<int64_t> findUpperBound(Value value) {
  if (auto least = value.getDefiningOp<arith::MinSIOp>()) {
    std::optional<int64_t> bound = findUpperBound(least.getRhs());
    return bound ? bound : findUpperBound(least.getLhs());
  }
  if (auto rest = value.getDefiningOp<arith::RemUIOp>())
    return getConstantIntValue(rest.getRhs());
  return getConstantIntValue(value);
}

/// An upper bound on the iterations of all loops in `region`, or infinity.
static double countIterations(Region &region) {
  double total = 0;
  for (Operation &op : region.getOps()) {
    double inner = 0;
    for (Region &nested : op.getRegions())
      inner += countIterations(nested);
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      // An unknown start is an invocation's index, or one like it.
      int64_t begin = getConstantIntValue(loop.getLowerBound()).value_or(0);
      std::optional<int64_t> end = findUpperBound(loop.getUpperBound());
      std::optional<int64_t> step = getConstantIntValue(loop.getStep());
      if (!end || !step)
        return INFINITY;
      inner = (std::max<double>(*end - begin, 0) / *step + 2) * (inner + 1);
    } else if (isa<scf::WhileOp>(op)) {
      return INFINITY;
    }
    total += inner;
  }
  return total;
}

/// Sets `flag` if a loop of two iterations does not finish, as none does once
/// the device has run out of them.
static void emitLoopProbe(Kit &b, Value flag) {
  Extent one =
      b.extent(gpu::GridDimOp::create(b, gpu::Dimension::z).getResult());
  Value zero = b.materialize(0);
  Value last = b.emitFor(0, one + 1, 1, zero, [&](Extent i, const Values &) {
    return Values{i.get(b)};
  })[0];
  b.emitIf(b.isLess(b.extent(last), one), [&] {
    memref::StoreOp::create(b, arith::ConstantIntOp::create(b, 1, 32), flag,
                            zero);
  });
}

static bool isWide(Type type) {
  return !type.isIndex() && type.getIntOrFloatBitWidth() == 64;
}

static Values toWords(Kit &b, Value scalar) {
  Type word = b.getI32Type();
  if (!isWide(scalar.getType()))
    return {toBits(b, scalar, word)};
  Value bits = toBits(b, scalar, b.getI64Type());
  Value high =
      arith::ShRUIOp::create(b, bits, arith::ConstantIntOp::create(b, 32, 64));
  return {fromBits(b, bits, word), fromBits(b, high, word)};
}

static Value fromWords(Kit &b, Type type, function_ref<Value()> nextWord) {
  Value bits = nextWord();
  if (isWide(type)) {
    Value high = toBits(b, nextWord(), b.getI64Type());
    high =
        arith::ShLIOp::create(b, high, arith::ConstantIntOp::create(b, 32, 64));
    bits = arith::OrIOp::create(b, toBits(b, bits, b.getI64Type()), high);
  }
  return fromBits(b, bits, type);
}

namespace {
class LaunchOutliner {
public:
  LaunchOutliner(gpu::LaunchOp launch, SymbolTable &symbols, bool mayBeLavapipe)
      : launch(launch), kernel(launch->getParentOfType<FuncOp>()),
        symbols(symbols), b(launch.getLoc(), launch),
        probesLoops(mayBeLavapipe &&
                    countIterations(launch.getBody()) > maxSafeIterations) {
    visitUsedValuesDefinedAbove(launch.getBody(),
                                [&](OpOperand *use) { capture(use->get()); });
  }

  /// Returns the shader's entry for `nn.shaders`.
  FailureOr<Attribute> run(int64_t position) {
    int64_t words = emitCalls(position);
    if (words > maxPushWords)
      return launch.emitError("this kernel needs ")
             << words << " words of push constants, and a GPU promises "
             << maxPushWords << "; pin some extents with --input-shape";
    gpu::GPUModuleOp module = emitShader(words);
    module.walk([&](memref::AllocOp op) {
      op.getResult().setType(
          inStorage(op.getType(), spirv::StorageClass::Workgroup));
    });
    NamedAttrList entry;
    auto setNumber = [&](StringRef name, int64_t value) {
      entry.set(name, b.getI64IntegerAttr(value));
    };
    entry.set("name", module.getSymNameAttr());
    setNumber("bindings", views.size() + probesLoops);
    setNumber("push_words", words);
    setNumber("shared_bytes", countSharedBytes(module));
    setNumber("invocations", *getConstantIntValue(launch.getBlockSizeX()));
    for (Value view : views)
      if (auto parts = getBuffer(view).getDefiningOp<PartsOp>())
        setNumber("scratch_bytes", parts.getBytes());
    if (auto matrix = launch->getAttrOfType<MatrixAttr>(matrixAttrName))
      entry.set("matrix",
                b.getDenseI32ArrayAttr(
                    {int32_t(matrix.getRows()), int32_t(matrix.getColumns()),
                     int32_t(matrix.getDepth()), !matrix.getOperand().isF16(),
                     int32_t(matrix.getSubgroup())}));
    if (auto variant = launch->getAttrOfType<StringAttr>(variantAttrName)) {
      entry.set("label",
                b.getStringAttr(kernel.getName() + " " + variant.getValue()));
      if (lowerQuestions(variant, position))
        entry.set("optional", b.getUnitAttr());
    }
    launch.erase();
    return Attribute(entry.getDictionary(b.getContext()));
  }

private:
  /// Returns whether the kernel asked if this launch fits the device.
  bool lowerQuestions(StringAttr variant, int64_t position) {
    bool isAsked = false;
    kernel.walk([&](FitsOp op) {
      if (op.getVariantAttr() != variant)
        return;
      isAsked = true;
      b.setInsertionPoint(op);
      Value fits = callVulkanRuntime(b, symbols, vulkan::fitsFunction,
                                     {BaseOp::create(b, BaseKind::Context, 0),
                                      b.materialize(position)},
                                     b.getI32Type())
                       .getResult(0);
      op.replaceAllUsesWith(Value(b.scalar(fits) != 0));
      op.erase();
    });
    return isAsked;
  }

  /// The shader repeats the kernel's arithmetic, which takes fewer push
  /// constants than passing its results would.
  void capture(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || op->getNumRegions()) {
      scalars.insert(value);
    } else if (isa<ViewOp>(op)) {
      views.insert(value);
    } else if (!repeated.contains(op)) {
      for (Value operand : op->getOperands())
        capture(operand);
      repeated.insert(op);
    }
  }

  bool isWritten(Value view) const {
    return llvm::any_of(view.getUsers(), [&](Operation *user) {
      return isa<memref::StoreOp>(user) && launch->isAncestor(user);
    });
  }

  /// Returns how many words of push constants they set.
  int64_t emitCalls(int64_t position) {
    Value context = BaseOp::create(b, BaseKind::Context, 0);
    auto call = [&](StringRef name, Values arguments) {
      arguments.insert(arguments.begin(), context);
      callVulkanRuntime(b, symbols, name, arguments);
    };
    auto number = [&](int64_t value) { return b.materialize(value); };
    call(vulkan::dispatchFunction,
         {number(position), launch.getGridSizeX(), launch.getGridSizeY()});
    for (Value value : views) {
      auto view = value.getDefiningOp<ViewOp>();
      MemRefType type = view.getType();
      Extent count = type.hasStaticShape()
                         ? type.getNumElements()
                         : b.extent(view.getDynamicSizes()[0]);
      call(vulkan::bindFunction,
           {view.getBuffer(), (count * getBytes(type.getElementType())).get(b),
            number(isWritten(view))});
    }
    if (probesLoops)
      call(vulkan::bindLoopFlagFunction, {});
    int64_t words = 0;
    for (Value scalar : scalars)
      for (Value word : toWords(b, scalar))
        call(vulkan::pushFunction, {number(words++), word});
    return words;
  }

  gpu::GPUModuleOp emitShader(int64_t words) {
    b.clearInsertionPoint();
    auto module =
        gpu::GPUModuleOp::create(b, (kernel.getName() + "_shader").str());
    symbols.insert(module);

    SmallVector<Type> types;
    for (Value view : views)
      types.push_back(
          inStorage(view.getType(), spirv::StorageClass::StorageBuffer));
    if (probesLoops)
      types.push_back(inStorage(MemRefType::get({1}, b.getI32Type()),
                                spirv::StorageClass::StorageBuffer));
    if (words)
      types.push_back(inStorage(MemRefType::get({words}, b.getI32Type()),
                                spirv::StorageClass::PushConstant));
    b.setInsertionPointToStart(module.getBody());
    auto function =
        gpu::GPUFuncOp::create(b, "main", b.getFunctionType(types, {}));
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                      b.getUnitAttr());
    auto threads =
        static_cast<int32_t>(*getConstantIntValue(launch.getBlockSizeX()));
    function->setAttr(
        spirv::getEntryPointABIAttrName(),
        spirv::getEntryPointABIAttr(b.getContext(), {threads, 1, 1}));

    b.setInsertionPointToStart(&function.front());
    IRMapping mapping;
    mapping.map(views, function.getArguments());
    int64_t word = 0;
    for (Value scalar : scalars)
      mapping.map(scalar, fromWords(b, scalar.getType(), [&]() -> Value {
                    return memref::LoadOp::create(
                        b, function.getArguments().back(),
                        b.materialize(word++));
                  }));
    for (Operation *op : repeated)
      b.clone(*op, mapping);
    for (Operation &op : launch.getBody().front().without_terminator())
      b.clone(op, mapping);
    if (probesLoops)
      emitLoopProbe(b, function.getArgument(views.size()));
    gpu::ReturnOp::create(b);
    return module;
  }

  gpu::LaunchOp launch;
  FuncOp kernel;
  SymbolTable &symbols;
  Kit b;
  bool probesLoops;
  SetVector<Value> views, scalars;
  SetVector<Operation *> repeated;
};

struct OutlineShadersPass : impl::OutlineShadersPassBase<OutlineShadersPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    OpBuilder b(module);
    if (!TargetAttr::requireGpu(module) ||
        !HostOp::require(module, HostKind::Run))
      return signalPassFailure();
    if (module->hasAttr(shadersAttrName)) {
      emitError(module.getLoc(), "the shaders are outlined already");
      return signalPassFailure();
    }
    // Anything else with an effect would run on the host, without the data.
    SmallVector<gpu::LaunchOp> launches;
    WalkResult walk =
        module.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
          bool isInKernel = op->getParentOfType<FuncOp>();
          auto launch = dyn_cast<gpu::LaunchOp>(op);
          if (launch && isInKernel &&
              getConstantIntValue(launch.getBlockSizeX())) {
            launches.push_back(launch);
            return WalkResult::skip();
          }
          if (isCompute(op) || isa<KernelOp, memref::StoreOp>(op) ||
              (isInKernel && !isa<scf::ForOp, scf::IfOp>(op) &&
               !isMemoryEffectFree(op)))
            return op->emitOpError(
                "is in no launch; --nnk-distribute puts it in one");
          return WalkResult::advance();
        });
    if (walk.wasInterrupted())
      return signalPassFailure();

    SymbolTable symbols(module);
    SmallVector<Attribute> shaders;
    for (gpu::LaunchOp launch : launches) {
      FailureOr<Attribute> shader =
          LaunchOutliner(launch, symbols,
                         !TargetAttr::require(module).isWebGpu())
              .run(shaders.size());
      if (failed(shader))
        return signalPassFailure();
      shaders.push_back(*shader);
    }
    module->setAttr(shadersAttrName, b.getArrayAttr(shaders));
    module.walk([&](Operation *op) {
      if (isa<FitsOp>(op)) {
        op->emitOpError("names no launch of its kernel");
        signalPassFailure();
      } else if (isa<PartsOp>(op)) {
        Kit here(op->getLoc(), op);
        Value context = BaseOp::create(here, BaseKind::Context, 0);
        op->replaceAllUsesWith(
            callVulkanRuntime(here, symbols, vulkan::scratchFunction, context,
                              op->getResultTypes()));
        op->erase();
      }
    });
  }
};
} // namespace

} // namespace mlir::nn::kernel
