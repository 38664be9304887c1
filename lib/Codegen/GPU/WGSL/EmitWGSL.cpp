// Prints a shader with a `let` for each value. None of those is a constant
// expression, which WGSL would refuse to let overflow. The bindings keep their
// order, and the push constants become a uniform buffer after them.

#include "Expressions.h"

#include "../Forms/Forms.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_EMITWGSLPASS
#include "nn/Codegen/GPU/Passes.h.inc"

template <typename OpT>
static bool isUsedBy(Value memory) {
  return llvm::any_of(memory.getUsers(), llvm::IsaPred<OpT>);
}

namespace {
class WgslPrinter {
public:
  FailureOr<std::string> print(gpu::GPUFuncOp function) {
    for (BlockArgument memory : function.getArguments())
      declareBinding(memory);
    if (failed(print(function.front())))
      return failure();
    bool hasSubgroups = StringRef(code).contains("subgroup");
    std::string text;
    llvm::raw_string_ostream head(text);
    if (StringRef(globals + code).contains("f16"))
      head << "enable f16;\n";
    // The shuffles are uniform, though no analysis can tell.
    if (hasSubgroups)
      head << "enable subgroups;\nrequires subgroup_id;\n"
              "diagnostic(off,subgroup_uniformity);\n";
    head << globals << wgsl::defineHelpers(code) << "@compute @workgroup_size("
         << spirv::lookupLocalWorkGroupSize(function)[0] << ")\n"
         << "fn main(@builtin(local_invocation_id) thread:vec3u,"
            "@builtin(workgroup_id) group:vec3u,@builtin(num_workgroups) "
            "groups:vec3u";
    if (hasSubgroups)
      head << ",@builtin(subgroup_id) subgroup:u32,@builtin(subgroup_size) "
              "lanes:u32,"
              "@builtin(subgroup_invocation_id) lane:u32";
    head << "){\n" << code << "}\n";
    return text;
  }

private:
  std::string name(Value value) {
    return "v" + std::to_string(
                     numbers.try_emplace(value, numbers.size()).first->second);
  }

  void declareBinding(BlockArgument memory) {
    std::string type =
        wgsl::spell(cast<MemRefType>(memory.getType()).getElementType());
    bool isAtomic = isUsedBy<memref::AtomicRMWOp>(memory);
    bool isWritten = isAtomic || isUsedBy<memref::StoreOp>(memory);
    globals += "@group(0) @binding(" + std::to_string(memory.getArgNumber()) +
               ") var<";
    if (isBinding(memory))
      globals += (isWritten ? "storage,read_write> " : "storage,read> ") +
                 name(memory) + ":array<" + (isAtomic ? "atomic<i32>" : type) +
                 ">;\n";
    else
      globals += "uniform> " + name(memory) + ":array<vec4<i32>,8>;\n";
    // Otherwise the layout would leave out one that is not used.
    os << "_=&" << name(memory) << ";\n";
  }

  std::string locate(Value memory, ValueRange indices) {
    std::string index = name(indices[0]);
    if (isa<BlockArgument>(memory) && !isBinding(memory))
      return name(memory) + "[" + index + "/4][" + index + "%4]";
    return name(memory) + "[" + index + "]";
  }

  void define(Value value, const Twine &expression) {
    os << "let " << name(value) << "=" << expression << ";\n";
  }

  /// A variable for each of `values`, which regions assign.
  void declare(ValueRange values) {
    for (Value value : values)
      os << "var " << name(value) << ":" << wgsl::spell(value.getType())
         << ";\n";
  }

  void assign(ValueRange variables, ValueRange values) {
    for (auto [variable, value] : llvm::zip_equal(variables, values))
      os << name(variable) << "=" << name(value) << ";\n";
  }

  /// Its arguments are copies, so that assigning the next ones changes none.
  LogicalResult printRegion(Region &region, ValueRange arguments,
                            ValueRange from, ValueRange to) {
    for (auto [argument, variable] : llvm::zip_equal(arguments, from))
      define(argument, name(variable));
    if (failed(print(region.front())))
      return failure();
    assign(to, region.front().back().getOperands().take_back(to.size()));
    return success();
  }

  LogicalResult printFor(scf::ForOp op) {
    declare(op.getResults());
    assign(op.getResults(), op.getInitArgs());
    std::string i = name(op.getInductionVar());
    os << "for(var " << i << "=" << name(op.getLowerBound()) << ";" << i << "<"
       << name(op.getUpperBound()) << ";" << i << "+=" << name(op.getStep())
       << "){\n";
    LogicalResult result = printRegion(op.getRegion(), op.getRegionIterArgs(),
                                       op.getResults(), op.getResults());
    os << "}\n";
    return result;
  }

  LogicalResult printIf(scf::IfOp op) {
    declare(op.getResults());
    os << "if " << name(op.getCondition()) << "{\n";
    for (Region &side : op->getRegions()) {
      if (&side == &op.getElseRegion())
        os << "}else{\n";
      if (!side.empty() && failed(printRegion(side, {}, {}, op.getResults())))
        return failure();
    }
    os << "}\n";
    return success();
  }

  LogicalResult printWhile(scf::WhileOp op) {
    declare(op.getResults());
    for (auto [argument, initial] :
         llvm::zip_equal(op.getBeforeArguments(), op.getInits()))
      os << "var next_" << name(argument) << "=" << name(initial) << ";\n";
    os << "loop{\n";
    for (Value argument : op.getBeforeArguments())
      define(argument, "next_" + name(argument));
    if (failed(printRegion(op.getBefore(), {}, {}, op.getResults())))
      return failure();
    os << "if !" << name(op.getConditionOp().getCondition()) << "{break;}\n";
    if (failed(printRegion(op.getAfter(), op.getAfterArguments(),
                           op.getResults(), {})))
      return failure();
    for (auto [argument, next] :
         llvm::zip_equal(op.getBeforeArguments(), op.getYieldOp().getResults()))
      os << "next_" << name(argument) << "=" << name(next) << ";\n";
    os << "}\n";
    return success();
  }

  LogicalResult printExpression(Operation *op) {
    if (op->getNumResults() == 0)
      return op->emitOpError("cannot run on WebGPU");
    for (OpResult result : op->getResults()) {
      std::string pattern = wgsl::getPattern(op, result.getResultNumber()),
                  text;
      if (pattern.empty() || wgsl::spell(result.getType()).empty())
        return op->emitOpError("cannot run on WebGPU");
      for (size_t i = 0; i < pattern.size(); ++i) {
        text += pattern[i] == '{' ? name(op->getOperand(pattern[i + 1] - '0'))
                                  : pattern.substr(i, 1);
        i += pattern[i] == '{' ? 2 : 0;
      }
      if (!result.use_empty())
        define(result, text);
    }
    return success();
  }

  /// Returns whether `operation` allocates, accesses or orders memory.
  bool printAccess(Operation *operation) {
    if (auto op = dyn_cast<memref::AllocOp>(operation)) {
      globals += "var<workgroup> " + name(op) + ":array<" +
                 wgsl::spell(op.getType().getElementType()) + "," +
                 std::to_string(op.getType().getNumElements()) + ">;\n";
    } else if (auto op = dyn_cast<memref::LoadOp>(operation)) {
      std::string place = locate(op.getMemRef(), op.getIndices());
      define(op, isUsedBy<memref::AtomicRMWOp>(op.getMemRef())
                     ? "atomicLoad(&" + place + ")"
                     : place);
    } else if (auto op = dyn_cast<memref::StoreOp>(operation)) {
      std::string place = locate(op.getMemRef(), op.getIndices());
      if (isUsedBy<memref::AtomicRMWOp>(op.getMemRef()))
        os << "atomicStore(&" << place << "," << name(op.getValue()) << ");\n";
      else
        os << place << "=" << name(op.getValue()) << ";\n";
    } else if (auto op = dyn_cast<memref::AtomicRMWOp>(operation);
               op && llvm::is_contained({arith::AtomicRMWKind::andi,
                                         arith::AtomicRMWKind::ori},
                                        op.getKind())) {
      os << (op.getKind() == arith::AtomicRMWKind::andi ? "atomicAnd(&"
                                                        : "atomicOr(&")
         << locate(op.getMemref(), op.getIndices()) << ","
         << name(op.getValue()) << ");\n";
    } else if (isa<BarrierOp, gpu::BarrierOp>(operation)) {
      os << (isa<BarrierOp>(operation) ? "storageBarrier();" : "")
         << "workgroupBarrier();\n";
    } else {
      return false;
    }
    return true;
  }

  LogicalResult print(Block &block) {
    for (Operation &op : block.without_terminator())
      if (failed(TypeSwitch<Operation *, LogicalResult>(&op)
                     .Case([&](scf::ForOp op) { return printFor(op); })
                     .Case([&](scf::IfOp op) { return printIf(op); })
                     .Case([&](scf::WhileOp op) { return printWhile(op); })
                     .Default([&](Operation *op) {
                       return printAccess(op) ? success() : printExpression(op);
                     })))
        return failure();
    return success();
  }

  std::string globals, code;
  llvm::raw_string_ostream os{code};
  DenseMap<Value, size_t> numbers;
};

struct EmitWGSLPass : impl::EmitWGSLPassBase<EmitWGSLPass> {
  void runOnOperation() override {
    auto shaders = getOperation()->getAttrOfType<ArrayAttr>(shadersAttrName);
    if (!shaders)
      return;
    SymbolTable symbols(getOperation());
    SmallVector<Attribute> entries;
    for (auto shader : shaders.getAsRange<DictionaryAttr>()) {
      auto module =
          symbols.lookup<gpu::GPUModuleOp>(shader.getAs<StringAttr>("name"));
      if (!module || !llvm::hasSingleElement(module.getOps<gpu::GPUFuncOp>())) {
        getOperation().emitError("there is no gpu.module for ") << shader;
        return signalPassFailure();
      }
      FailureOr<std::string> text =
          WgslPrinter().print(*module.getOps<gpu::GPUFuncOp>().begin());
      if (failed(text))
        return signalPassFailure();
      symbols.erase(module);
      NamedAttrList entry(shader);
      entry.set("wgsl", StringAttr::get(&getContext(), *text));
      entries.push_back(entry.getDictionary(&getContext()));
    }
    getOperation()->setAttr(shadersAttrName,
                            ArrayAttr::get(&getContext(), entries));
  }
};
} // namespace

} // namespace mlir::nn::kernel
