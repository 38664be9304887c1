// Mixes a dialect of its own with nn, lowers it to nn, then compiles the model
// and runs it. Usage: sensor model.mlir model.so

#include "nn/Compiler/Compiler.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Runtime/Model.h"

#include "mlir/IR/PatternMatch.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <cstdio>

using namespace mlir;

namespace sensor {

/// Scales the counts of an analog-to-digital converter by `per_count`.
struct ToVoltsOp : Op<ToVoltsOp, OpTrait::OneOperand, OpTrait::OneResult> {
  using Op::Op;
  static StringRef getOperationName() { return "sensor.to_volts"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  FloatAttr getPerCount() {
    return (*this)->getAttrOfType<FloatAttr>("per_count");
  }
  LogicalResult verify() {
    return getPerCount() ? success() : emitOpError("needs per_count");
  }
};

struct SensorDialect : Dialect {
  static StringRef getDialectNamespace() { return "sensor"; }
  explicit SensorDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<SensorDialect>()) {
    context->loadDialect<nn::NNDialect>();
    addOperations<ToVoltsOp>();
  }
};

static LogicalResult lowerToVolts(ToVoltsOp op, PatternRewriter &rewriter) {
  Value counts = nn::CastOp::create(rewriter, op.getLoc(), op.getOperand(),
                                    rewriter.getF32Type());
  rewriter.replaceOpWithNewOp<nn::ScalarAffineOp>(
      op, counts, op.getPerCount().getValueAsDouble(), 0.0);
  return success();
}

} // namespace sensor

static nn::runtime::Status run(const std::string &artifact) {
  std::unique_ptr<nn::runtime::Model> model;
  NN_RETURN_IF_FAILED(nn::runtime::Model::open(artifact, model));
  nn_options options = {};
  options.size = sizeof(options);
  NN_RETURN_IF_FAILED(model->start(options));

  int16_t readings[2][3] = {{4, 8, 12}, {20, -4, 0}};
  float y[2][2];
  nn_tensor input = {readings, NN_INT16, 2, {2, 3}}, output = {};
  size_t bytes = 0;
  NN_RETURN_IF_FAILED(model->query(&input, &output, bytes));
  std::vector<char> workspace(bytes);
  output.data = y;
  NN_RETURN_IF_FAILED(model->run(&input, &output, workspace.data(), bytes));
  std::printf("%g %g\n%g %g\n", y[0][0], y[0][1], y[1][0], y[1][1]);
  return {};
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 1;
  DialectRegistry registry;
  nn::registerAllDialects(registry);
  registry.insert<sensor::SensorDialect>();
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  RewritePatternSet patterns(&context);
  patterns.add(sensor::lowerToVolts);
  walkAndApplyPatterns(*module, std::move(patterns));
  if (failed(nn::compileModule(*module, argv[2], {})))
    return 1;

  nn::runtime::Status status = run(argv[2]);
  if (status.failed())
    std::fprintf(stderr, "%s\n", status.message().c_str());
  return status.failed();
}
