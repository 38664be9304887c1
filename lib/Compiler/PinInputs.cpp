// --input-shape and --input-value for a model that is already MLIR.

#include "Stages.h"

#include "nn/Support/Constants.h"
#include "nn/Support/Elements.h"
#include "nn/Support/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::nn;

static constexpr StringLiteral nameAttr = "nn.name";

static func::FuncOp findEntry(ModuleOp module, StringRef entry) {
  if (!entry.empty())
    return module.lookupSymbol<func::FuncOp>(entry);
  auto candidates = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function.isPublic(); });
  return candidates.size() == 1 ? candidates.front() : nullptr;
}

static BlockArgument findInput(func::FuncOp function, StringRef name) {
  SmallVector<StringRef> names;
  for (BlockArgument argument : function.getArguments()) {
    names.push_back(
        function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), nameAttr)
            .getValue());
    if (names.back() == name && isa<RankedTensorType>(argument.getType()))
      return argument;
  }
  function.emitError() << "the model has no input '" << name
                       << "'; its inputs are: " << llvm::join(names, ", ");
  return nullptr;
}

/// Narrows the type of `input`, behind a cast that keeps its users valid.
static LogicalResult pinShape(BlockArgument input, StringRef name,
                              ArrayRef<int64_t> extents) {
  auto declared = cast<RankedTensorType>(input.getType());
  SmallVector<int64_t> shape(declared.getShape());
  bool fits = extents.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    if (extents[axis] < 0)
      continue;
    fits = declared.isDynamicDim(axis) || shape[axis] == extents[axis];
    shape[axis] = extents[axis];
  }
  if (!fits)
    return emitError(input.getLoc())
           << "input '" << name << "' is " << declared
           << ", which cannot have the shape [" << extents << "]";
  input.setType(declared.clone(shape));
  auto builder = OpBuilder::atBlockBegin(input.getOwner());
  auto cast = tensor::CastOp::create(builder, input.getLoc(), declared, input);
  input.replaceAllUsesExcept(cast, cast);
  return success();
}

/// Fits `bytes` to `type`: one element fills it, and several give a dynamic
/// vector its length. Null if they do not fit.
static TypedAttr toConstant(RankedTensorType type, StringRef bytes) {
  size_t width = getElementBytes(type.getElementType());
  auto count = static_cast<int64_t>(bytes.size() / width);
  if (!type.hasStaticShape() && type.getRank() == 1)
    type = type.clone({count});
  if (!type.hasStaticShape() || (count != 1 && count != type.getNumElements()))
    return nullptr;
  std::string all;
  for (int64_t done = 0; done < type.getNumElements(); done += count)
    all += bytes;
  if (type.getElementType().isInteger(1))
    llvm::transform(all, all.begin(), [](char byte) { return byte != 0; });
  return getConstantAttr(type, {all.data(), all.size()});
}

static TypedAttr readValue(const InputValue &value, RankedTensorType type,
                           bool isUnsigned) {
  Type element = type.getElementType();
  if (!isTensor(type))
    return nullptr;
  if (isUnsigned)
    element = IntegerType::get(type.getContext(), type.getElementTypeBitWidth(),
                               IntegerType::Unsigned);
  if (const auto *text = std::get_if<std::string>(&value)) {
    std::optional<std::string> bytes =
        llvm::expectedToOptional(parseElements(*text, element));
    return bytes ? toConstant(type, *bytes) : nullptr;
  }
  const auto &raw = std::get<RawTensor>(value);
  if (raw.dtype != getNumpyName(element) ||
      llvm::any_of(raw.shape, [](int64_t extent) { return extent < 0; }) ||
      failed(verifyCompatibleShape(raw.shape, type.getShape())))
    return nullptr;
  type = type.clone(raw.shape);
  if (raw.bytes.size() != type.getNumElements() * getElementBytes(element))
    return nullptr;
  return toConstant(type, raw.bytes);
}

static LogicalResult pinValue(func::FuncOp function, BlockArgument input,
                              StringRef name, const InputValue &value) {
  auto type = cast<RankedTensorType>(input.getType());
  bool isUnsigned =
      function.getArgAttr(input.getArgNumber(), "nn.unsigned") != nullptr;
  TypedAttr elements = readValue(value, type, isUnsigned);
  if (!elements)
    return emitError(input.getLoc())
           << "the value given for input '" << name << "' is not a " << type;
  auto builder = OpBuilder::atBlockBegin(input.getOwner());
  Value constant = arith::ConstantOp::create(builder, input.getLoc(), elements);
  input.replaceAllUsesWith(
      builder.createOrFold<tensor::CastOp>(input.getLoc(), type, constant));
  return function.eraseArgument(input.getArgNumber());
}

LogicalResult compiler::pinInputs(ModuleOp module,
                                  const CompileOptions &options) {
  if (options.inputs.inputShapes.empty() && options.inputs.inputValues.empty())
    return success();
  func::FuncOp function = findEntry(module, options.pipeline.entry);
  if (!function || function.isExternal())
    return module.emitError("cannot pin inputs without the model's function; "
                            "name it with --entry");
  module.getContext()
      ->loadDialect<arith::ArithDialect, tensor::TensorDialect>();

  // Default names follow positions, which pinning a value changes.
  Builder builder(module);
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    if (!function.getArgAttrOfType<StringAttr>(i, nameAttr))
      function.setArgAttr(i, nameAttr, builder.getStringAttr("arg" + Twine(i)));

  for (const auto &[name, shape] : options.inputs.inputShapes) {
    BlockArgument input = findInput(function, name);
    if (!input || failed(pinShape(input, name, shape)))
      return failure();
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           function.getResultTypes()));
  for (const auto &[name, value] : options.inputs.inputValues) {
    BlockArgument input = findInput(function, name);
    if (!input || failed(pinValue(function, input, name, value)))
      return failure();
  }
  return success();
}
