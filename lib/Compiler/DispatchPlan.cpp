// --emit=spirv: runs the host program at compile time, and writes down what it
// asks of the device.

#include "Stages.h"

#include "nn/Codegen/GPU/Passes.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::nn;
using namespace mlir::nn::compiler;
using namespace mlir::nn::kernel;
namespace json = llvm::json;

static std::string toText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

namespace {
/// A scalar is its constant. A buffer is the pair of a name and an offset.
class Interpreter {
public:
  explicit Interpreter(ModuleOp module) : symbols(module), b(module) {}

  LogicalResult call(StringRef name, ValueRange arguments = {}) {
    Block &body = symbols.lookup(name)->getRegion(0).front();
    bind(body.getArguments(), arguments);
    return run(body);
  }

  json::Array steps;
  int64_t workspaceBytes = 0;
  /// The shaders that the steps use, and the position of each among those.
  llvm::MapVector<int64_t, int64_t> shaders;
  bool usesScratch = false;

private:
  int64_t number(Value value) const {
    return cast<IntegerAttr>(values.at(value)).getValue().getSExtValue();
  }

  void bind(ValueRange to, ValueRange from) {
    auto copies =
        llvm::map_to_vector(from, [&](Value v) { return values.at(v); });
    for (auto [value, copy] : llvm::zip(to, copies))
      values[value] = copy;
  }

  std::pair<StringRef, int64_t> address(Value buffer) const {
    auto pair = cast<ArrayAttr>(values.at(buffer));
    return {cast<StringAttr>(pair[0]), cast<IntegerAttr>(pair[1]).getInt()};
  }

  LogicalResult setAddress(Value buffer, const Twine &name, int64_t offset) {
    values[buffer] =
        b.getArrayAttr({b.getStringAttr(name), b.getIndexAttr(offset)});
    return success();
  }

  LogicalResult run(Block &block) {
    return success(llvm::all_of(block.without_terminator(), [&](Operation &op) {
      return succeeded(run(&op));
    }));
  }

  LogicalResult run(Operation *operation) {
    return TypeSwitch<Operation *, LogicalResult>(operation)
        .Case([&](BaseOp op) {
          bool isNumbered = op.getKind() == BaseKind::Input ||
                            op.getKind() == BaseKind::Output;
          return setAddress(
              op,
              stringifyBaseKind(op.getKind()) +
                  (isNumbered ? std::to_string(op.getPosition()) : ""),
              0);
        })
        .Case([&](OffsetOp op) {
          auto [name, offset] = address(op.getBuffer());
          return setAddress(op, name, offset + number(op.getBytes()));
        })
        .Case([&](DifferOp op) {
          values[op] =
              b.getBoolAttr(address(op.getLhs()) != address(op.getRhs()));
          return success();
        })
        .Case([&](ShapesOp op) {
          workspaceBytes = number(op.getWorkspaceBytes());
          return success();
        })
        .Case([&](DispatchOp op) {
          return call(op.getKernel(), op.getArguments());
        })
        .Case([&](func::CallOp op) { return record(op); })
        .Case([&](cf::AssertOp op) -> LogicalResult {
          if (!number(op.getArg()))
            return emitError(op.getLoc(), op.getMsg());
          if (std::exchange(awaitsMessage, false))
            (*steps.back().getAsObject())["message"] = toText(op.getMsg());
          return success();
        })
        .Case([&](scf::IfOp op) { return runIf(op); })
        .Case([&](scf::ForOp op) { return runFor(op); })
        .Default([&](Operation *op) { return fold(op); });
  }

  LogicalResult runIf(scf::IfOp op) {
    Region &region = op->getRegion(number(op.getCondition()) ? 0 : 1);
    if (region.empty())
      return success();
    if (failed(run(region.front())))
      return failure();
    bind(op.getResults(), region.front().getTerminator()->getOperands());
    return success();
  }

  LogicalResult runFor(scf::ForOp op) {
    constexpr size_t maxSteps = 1 << 20;
    bind(op.getRegionIterArgs(), op.getInitArgs());
    for (int64_t i = number(op.getLowerBound()); i < number(op.getUpperBound());
         i += std::max<int64_t>(number(op.getStep()), 1)) {
      if (steps.size() > maxSteps)
        return emitError(op.getLoc(),
                         "the plan would have over a million steps");
      values[op.getInductionVar()] =
          IntegerAttr::get(op.getInductionVar().getType(), i);
      if (failed(run(*op.getBody())))
        return failure();
      bind(op.getRegionIterArgs(), op.getYieldedValues());
    }
    bind(op.getResults(), op.getRegionIterArgs());
    return success();
  }

  static LogicalResult refuse(Operation *op) {
    return emitError(op->getLoc(),
                     "a dispatch plan is a fixed list, so it cannot hold a "
                     "branch, a loop or an extent that depends on data, nor "
                     "random numbers");
  }

  LogicalResult fold(Operation *op) {
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value v) { return values.at(v); });
    // Folding may rewrite the op, which later iterations still need.
    OwningOpRef<Operation *> copy = op->clone();
    SmallVector<OpFoldResult> results;
    if (op->getNumRegions() || failed(copy.get()->fold(operands, results)) ||
        results.size() != op->getNumResults())
      return refuse(op);
    for (auto [value, result] : llvm::zip(op->getResults(), results)) {
      Attribute constant = isa<Value>(result)
                               ? values.lookup(cast<Value>(result))
                               : cast<Attribute>(result);
      if (!constant)
        return refuse(op);
      values[value] = constant;
    }
    return success();
  }

  LogicalResult record(func::CallOp op) {
    StringRef callee = op.getCallee();
    ValueRange arguments = op.getOperands().drop_front();
    auto append = [&](StringRef key, json::Value value) {
      steps.back().getAsObject()->getArray(key)->push_back(std::move(value));
    };
    if (callee == vulkan::dispatchFunction) {
      steps.push_back(json::Object{
          {"shader", shaders.try_emplace(number(arguments[0]), shaders.size())
                         .first->second},
          {"workgroups", {number(arguments[1]), number(arguments[2]), 1}},
          {"bindings", json::Array()},
          {"push_constants", json::Array()}});
    } else if (callee == vulkan::fitsFunction) {
      values[op.getResult(0)] = b.getI32IntegerAttr(0);
    } else if (callee == vulkan::scratchFunction) {
      usesScratch = true;
      return setAddress(op.getResult(0), "workspace", workspaceBytes);
    } else if (callee == vulkan::pushFunction) {
      append("push_constants", static_cast<uint32_t>(number(arguments[1])));
    } else if (callee == vulkan::bindFunction) {
      auto [name, offset] = address(arguments[0]);
      append("bindings", json::Object{{"buffer", name},
                                      {"offset", offset},
                                      {"bytes", number(arguments[1])},
                                      {"written", number(arguments[2]) != 0}});
    } else if (callee == vulkan::bindLoopFlagFunction) {
      append("bindings", json::Object{{"buffer", "loop_flag"},
                                      {"offset", 0},
                                      {"bytes", 4},
                                      {"written", true}});
    } else if (callee == vulkan::checkFunction) {
      auto [name, offset] = address(arguments[0]);
      steps.push_back(json::Object{{"check", name},
                                   {"offset", offset},
                                   {"expected", number(arguments[1])}});
      awaitsMessage = true;
      values[op.getResult(0)] = b.getI32IntegerAttr(1);
    } else {
      return refuse(op);
    }
    return success();
  }

  SymbolTable symbols;
  Builder b;
  DenseMap<Value, Attribute> values;
  /// Whether the last step is a check whose assertion is still to come.
  bool awaitsMessage = false;
};
} // namespace

static json::Array describe(ArrayRef<runtime::TensorInfo> tensors) {
  json::Array entries;
  for (const runtime::TensorInfo &tensor : tensors)
    entries.push_back(json::Object{{"name", toText(tensor.name)},
                                   {"type", runtime::getTypeName(tensor.type)},
                                   {"shape", json::Array(tensor.shape)}});
  return entries;
}

LogicalResult compiler::writeDispatchPlan(ModuleOp module,
                                          const Program &program,
                                          OutputFiles &files) {
  const runtime::Description &description = program.description;
  for (const auto &tensor : llvm::concat<const runtime::TensorInfo>(
           description.inputs, description.outputs))
    if (llvm::is_contained(tensor.shape, -1))
      return emitError(UnknownLoc::get(module.getContext()))
             << "a dispatch plan is for one set of shapes, and '" << tensor.name
             << "' is " << formatTensorType(tensor)
             << "; pin the inputs with --input-shape";
  Interpreter interpreter(module);
  if (failed(interpreter.call(HostOp::getEntryName(HostKind::Shapes))) ||
      failed(interpreter.call(HostOp::getEntryName(HostKind::Run))))
    return failure();

  json::Array shaders;
  for (size_t i = 0; i < interpreter.shaders.size(); ++i)
    shaders.push_back(toText(files.getName("." + std::to_string(i) + ".spv")));
  json::Object plan{{"version", 1},
                    {"inputs", describe(description.inputs)},
                    {"outputs", describe(description.outputs)},
                    {"weights", toText(files.getName(".weights"))},
                    {"workspace_bytes",
                     interpreter.workspaceBytes +
                         (interpreter.usesScratch ? program.scratchBytes : 0)},
                    {"shaders", std::move(shaders)},
                    {"steps", std::move(interpreter.steps)}};
  llvm::Error error =
      files.add(files.getName(),
                llvm::formatv("{0:2}\n", json::Value(std::move(plan))).str());
  if (!error)
    error =
        files.add(files.getName(".weights"),
                  StringRef(program.weights.data(), program.weights.size()));
  for (auto [shader, i] : interpreter.shaders)
    if (!error)
      error = files.add(files.getName("." + std::to_string(i) + ".spv"),
                        program.shaders[shader].code);
  return report(module.getContext(), error ? std::move(error) : files.commit());
}
