// The walk over the function, and the ops that only name or move data.
//
//   %e = tensor.empty(%n)                  (a shape, and no memory yet)
//   %f = linalg.fill ins(%zero) outs(%e)   (a shape and a value)
//   %y = generic ins(%x) outs(%f)     ->   %b = nnk.alloc; fill %b; generic

#include "Bufferizer.h"

#include "nn/Dialect/NN/IR/IndexingOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn::kernel {

Bufferizer::Bufferizer(func::FuncOp model, HostOp host, bool inPlace)
    : model(model), host(host), inPlace(inPlace),
      b(model.getLoc(), host.getBody()), liveness(model) {}

LogicalResult Bufferizer::run() {
  int64_t nextInput = 0, nextDim = 0;
  for (BlockArgument argument : model.getArguments()) {
    auto type = cast<RankedTensorType>(argument.getType());
    Stored &stored = tensors[argument];
    stored.element = type.getElementType();
    if (model.getArgAttr(argument.getArgNumber(), NNDialect::kSeedAttr))
      stored.fill = SeedOp::create(b);
    else
      stored.buffer = BaseOp::create(b, BaseKind::Input, nextInput++);
    for (int64_t size : type.getShape()) {
      stored.dims.push_back(size);
      if (ShapedType::isDynamic(size)) {
        Value dim = InputDimOp::create(b, nextDim);
        shapeValues.insert(dim);
        stored.dims.back() = b.extent(dim);
      }
      ++nextDim;
    }
  }
  for (BlockArgument argument : model.getArguments())
    if (failed(takeOverCache(argument)))
      return failure();
  if (failed(convertBlock(model.front())))
    return failure();
  return convertReturn(cast<func::ReturnOp>(model.front().getTerminator()));
}

LogicalResult Bufferizer::takeOverCache(BlockArgument argument) {
  unsigned number = argument.getArgNumber();
  auto role = model.getArgAttrOfType<StringAttr>(number, NNDialect::kRoleAttr);
  if (!role || role != NNDialect::kCacheRole)
    return success();
  Attribute pair = model.getArgAttr(number, NNDialect::kStateAttr);
  auto positions = llvm::seq(model.getNumResults());
  auto position = llvm::find_if(positions, [&](unsigned result) {
    return pair && model.getResultAttr(result, NNDialect::kStateAttr) == pair;
  });
  if (position == positions.end() ||
      failed(verifyCompatibleShape(model.getResultTypes()[*position],
                                   argument.getType())) ||
      getElementTypeOrSelf(model.getResultTypes()[*position]) !=
          getElementType(argument))
    return emitError(argument.getLoc(),
                     "a cache must be a state, with a result of its type");
  Stored given = tensors.lookup(argument), own = given;
  own.buffer = BaseOp::create(b, BaseKind::Output, *position);
  own.owned = true;
  tensors[argument] = caches[*position] = own;
  b.emitIf(DifferOp::create(b, given.buffer, own.buffer),
           [&] { copy(given, view(own)); });
  return success();
}

void Bufferizer::atTopLevel(function_ref<void()> emit) {
  OpBuilder::InsertionGuard guard(b);
  if (b.getInsertionBlock() != &host.front())
    b.setInsertionPoint(host.front().findAncestorOpInBlock(
        *b.getInsertionBlock()->getParentOp()));
  Block::iterator end = b.getInsertionPoint();
  Operation *before = end == host.front().begin() ? nullptr : &*std::prev(end);
  emit();
  // Whatever was emitted there can be computed from the input shapes alone.
  for (Block::iterator it = before ? ++before->getIterator()
                                   : host.front().begin();
       it != end; ++it)
    shapeValues.insert_range(it->getResults());
}

bool Bufferizer::followsFromShapes(Value value) const {
  return shapeValues.contains(value);
}

Extent Bufferizer::mapIndex(OpFoldResult value) {
  if (auto dynamic = dyn_cast<Value>(value))
    value = scalars.lookup(dynamic);
  return b.extent(value);
}

Shape Bufferizer::mapIndices(ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector<4>(
      values, [&](OpFoldResult value) { return mapIndex(value); });
}

Value Bufferizer::view(const Stored &stored) {
  if (stored.slice)
    return stored.slice;
  SmallVector<int64_t> shape;
  Values sizes;
  for (Extent dim : stored.dims)
    dispatchIndexOpFoldResult(dim.getMixed(b.getContext()), sizes, shape);
  return ViewOp::create(b, MemRefType::get(shape, stored.element),
                        stored.buffer, sizes);
}

void Bufferizer::copy(const Stored &from, Value toMemRef) {
  if (!from.buffer && !from.fill)
    return;
  size_t rank = from.dims.size();
  Values inputs;
  if (from.buffer)
    inputs.push_back(view(from));
  linalg::GenericOp::create(
      b, TypeRange(), inputs, toMemRef,
      SmallVector<AffineMap>(inputs.size() + 1, b.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &inner, Location loc, ValueRange elements) {
        linalg::YieldOp::create(inner, loc,
                                from.buffer ? elements[0] : from.fill);
      });
}

Stored Bufferizer::duplicate(const Stored &stored) {
  Stored fresh{{}, stored.element, stored.dims, /*owned=*/true};
  // A tile's temporary belongs to its thread. Any other is in the arena, and is
  // filled before the kernel starts.
  if (stored.capacity) {
    fresh.buffer = ScratchOp::createAtTop(
        b, b.getLoc(), *stored.capacity * getStorageBytes(stored.element));
    copy(stored, view(fresh));
    return fresh;
  }
  fresh = allocate(stored.element, stored.dims);
  // Serial code may have changed the buffer since it began.
  if (serial && stored.buffer)
    copy(stored, view(fresh));
  else
    beforeKernel([&] { copy(stored, view(fresh)); });
  return fresh;
}

Stored Bufferizer::read(Value tensor) {
  Stored stored = tensors.lookup(tensor);
  return stored.buffer ? stored : duplicate(stored);
}

Stored Bufferizer::write(OpOperand &use) {
  Stored stored = tensors.lookup(use.get());
  // The fill stays in the kernel, which saves a launch for each reduction.
  if (isFilledByRow(use)) {
    Stored fresh = allocate(stored.element, stored.dims);
    copy(stored, view(fresh));
    return fresh;
  }
  return canOverwrite(stored, use) ? stored : duplicate(stored);
}

bool Bufferizer::canOverwrite(const Stored &stored, OpOperand &use) const {
  // Another row may not have read its share yet.
  return stored.buffer && stored.owned && liveness.isLastUse(use) &&
         !readAcrossRows.contains(stored.buffer);
}

LogicalResult Bufferizer::convertBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    b.setLoc(op.getLoc());
    if (failed(convert(&op)))
      return failure();
  }
  return success();
}

LogicalResult Bufferizer::refuse(Operation *op) {
  return emitError(op->getLoc(), "cannot compile '") << op->getName() << "'";
}

LogicalResult Bufferizer::convert(Operation *operation) {
  for (Type type : operation->getResultTypes())
    if (!type.isIntOrIndexOrFloat() &&
        !(isa<RankedTensorType>(type) &&
          getElementTypeOrSelf(type).isIntOrIndexOrFloat()))
      return emitError(operation->getLoc(), "cannot compile '")
             << operation->getName() << "', whose result has type " << type;
  if (kernel && !isAllowedInKernel(operation))
    return emitError(operation->getLoc(), "cannot compile '")
           << operation->getName() << "' at this place in a kernel";
  if (getAliasedTensor(operation))
    return convertReshape(operation);

  return TypeSwitch<Operation *, LogicalResult>(operation)
      .Case([&](arith::ConstantOp op) {
        auto type = dyn_cast<RankedTensorType>(op.getType());
        if (!type)
          return convertArithmetic(op);
        Stored stored{{}, type.getElementType(), {}};
        llvm::append_range(stored.dims, type.getShape());
        atTopLevel([&] {
          // A large splat is cheaper to write than to store.
          auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
          if (splat && type.getNumElements() > (1 << 20))
            stored.fill =
                arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
          else
            stored.buffer =
                ConstantOp::create(b, cast<ElementsAttr>(op.getValue()));
        });
        tensors[op] = stored;
        return success();
      })
      .Case([&](PackedOp op) {
        Operation *buffers = nullptr;
        atTopLevel([&] { buffers = b.clone(*op); });
        for (auto [tensor, buffer] :
             llvm::zip_equal(op.getResults(), buffers->getResults())) {
          buffer.setType(b.getType<BufferType>());
          tensors[tensor] = {buffer, getElementType(tensor),
                             Shape(getTensorType(tensor).getShape())};
        }
        return success();
      })
      .Case([&](tensor::EmptyOp op) {
        Stored &stored = tensors[op];
        stored.element = op.getType().getElementType();
        stored.dims = mapIndices(op.getMixedSizes());
        checkDims(stored.dims);
        return success();
      })
      .Case([&](linalg::FillOp op) {
        // Nothing is written until the tensor is read or overwritten.
        Stored shape = tensors.lookup(op.getOutputs()[0]);
        Value fill = scalars.lookup(op.getInputs()[0]);
        if (fill.getType() != shape.element || shape.slice)
          return refuse(op);
        tensors[op.getResult(0)] = {{}, shape.element, shape.dims, false, fill,
                                    {}, shape.capacity};
        return success();
      })
      .Case([&](tensor::DimOp op) {
        std::optional<int64_t> axis = op.getConstantIndex();
        Shape dims = tensors.lookup(op.getSource()).dims;
        if (!axis || *axis < 0 || *axis >= int64_t(dims.size()))
          return refuse(op);
        atTopLevel([&] { scalars.map(op.getResult(), dims[*axis].get(b)); });
        return success();
      })
      .Case([&](tensor::ExtractOp op) {
        Value element = memref::LoadOp::create(b, view(read(op.getTensor())),
                                               mapScalars(op.getIndices()));
        scalars.map(op.getResult(), element);
        return success();
      })
      .Case([&](tensor::InsertOp op) {
        Stored stored = write(op.getDestMutable());
        memref::StoreOp::create(b, scalars.lookup(op.getScalar()), view(stored),
                                mapScalars(op.getIndices()));
        tensors[op] = stored;
        return success();
      })
      .Case([&](tensor::InsertSliceOp op) { return convertInsertSlice(op); })
      .Case([&](tensor::ExtractSliceOp op) { return convertExtractSlice(op); })
      .Case([&](KernelOp op) { return convertKernel(op); })
      .Case([&](ResizableOp) { return success(); })
      .Case([&](scf::ExecuteRegionOp op) { return convertSerial(op); })
      .Case([&](scf::ForallOp op) { return convertTiles(op); })
      .Case([&](scf::ForOp op) { return convertFor(op); })
      .Case([&](scf::WhileOp op) { return convertWhile(op); })
      .Case([&](scf::IfOp op) { return convertIf(op); })
      .Case<linalg::GenericOp, AttendOp, ContractOp, WinogradInputOp,
            WinogradOutputOp, WinogradWeightsOp>(
          [&](auto op) { return convertCompute(op); })
      .Default([&](Operation *op) { return convertArithmetic(op); });
}

Values Bufferizer::mapScalars(ValueRange values) {
  Values mapped;
  for (Value value : values)
    if (!isTensorType(value.getType()))
      mapped.push_back(scalars.lookup(value));
  return mapped;
}

LogicalResult Bufferizer::convertArithmetic(Operation *op) {
  bool known = isa_and_present<arith::ArithDialect, math::MathDialect>(
                   op->getDialect()) ||
               isa<cf::AssertOp>(op);
  if (!known || llvm::any_of(op->getOperandTypes(), isTensorType) ||
      llvm::any_of(op->getResultTypes(), isTensorType))
    return refuse(op);

  // Arithmetic on extents leaves loops and branches, so that it can size a
  // buffer. A check stays where it is, under its condition.
  Values operands = mapScalars(op->getOperands());
  auto emit = [&] {
    // Hoisted, a division may run before the check or branch that guards it.
    if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op)) {
      auto constant = [&](int64_t number) -> Value {
        return arith::ConstantOp::create(
            b, b.getIntegerAttr(operands[1].getType(), number));
      };
      Value zero = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                                 operands[1], constant(0));
      operands[1] =
          b.createOrFold<arith::SelectOp>(zero, constant(1), operands[1]);
    }
    Operation *copy = b.clone(*op, scalars);
    copy->setOperands(operands);
  };
  if (!isa<cf::AssertOp>(op) &&
      llvm::all_of(operands, [&](Value v) { return followsFromShapes(v); }))
    atTopLevel(emit);
  else if (kernel && llvm::none_of(operands, [&](Value operand) {
             return kernel.getRegion().isAncestor(operand.getParentRegion());
           }))
    beforeKernel(emit);
  else
    emit();
  return success();
}

LogicalResult Bufferizer::convertReshape(Operation *op) {
  // Every tensor is dense, so a reshape is the same buffer with other extents.
  Stored stored = tensors.lookup(op->getOperand(0));
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  Shape dims;
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    for (ArrayRef<int64_t> group : collapse.getReassociationIndices()) {
      auto merged = ArrayRef(stored.dims).slice(group.front(), group.size());
      auto multiply = [&] { dims.push_back(product(merged)); };
      followFromShapes(merged) ? atTopLevel(multiply) : beforeKernel(multiply);
    }
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    dims = mapIndices(expand.getMixedOutputShape());
    checkDims(dims);
  } else {
    dims = stored.dims;
  }
  // A static extent in the type is the better one, but a cast only claims it.
  for (auto [dim, size] : llvm::zip_equal(dims, type.getShape())) {
    if (ShapedType::isDynamic(size))
      continue;
    if (isa<tensor::CastOp>(op))
      requireSameDims(dim, Extent(size));
    dim = size;
  }
  if (stored.fill && stored.element != type.getElementType())
    stored.fill =
        arith::BitcastOp::create(b, type.getElementType(), stored.fill);
  stored.dims = dims;
  stored.element = type.getElementType();
  tensors[op->getResult(0)] = stored;
  return success();
}

// A concatenation starts by inserting its first operand into an empty tensor.
// Without that copy, a loop that appends takes linear time.
bool Bufferizer::appendInPlace(tensor::InsertSliceOp op) {
  Stored source = tensors.lookup(op.getSource());
  Stored whole = tensors.lookup(op.getDest());
  if (!source.slot || whole.buffer || whole.fill || !op.hasZeroOffset() ||
      !op.hasUnitStride() || op.getDroppedDims().any() ||
      !canOverwrite(source, op.getSourceMutable()))
    return false;
  bool isPastLongAxis = false;
  for (auto [part, dim] :
       llvm::zip_equal(mapIndices(op.getMixedSizes()), whole.dims)) {
    if (isPastLongAxis && !part.isSameAs(dim))
      return false;
    isPastLongAxis |= !dim.is(1);
  }
  tensors[op] = resize(source, whole.dims);
  return true;
}

LogicalResult Bufferizer::convertInsertSlice(tensor::InsertSliceOp op) {
  if (appendInPlace(op))
    return success();
  auto mapAll = [&](ArrayRef<OpFoldResult> values) {
    return b.getMixed(mapIndices(values));
  };
  Stored source = tensors.lookup(op.getSource());
  Stored whole = write(op.getDestMutable());
  // The source regains the axes that the slice drops.
  source.dims = mapIndices(op.getMixedSizes());
  copy(source, memref::SubViewOp::create(
                   b, view(whole), mapAll(op.getMixedOffsets()),
                   b.getMixed(source.dims), mapAll(op.getMixedStrides())));
  tensors[op] = whole;
  return success();
}

LogicalResult Bufferizer::convertReturn(func::ReturnOp op) {
  Shape dims;
  SmallVector<std::pair<AllocOp, Value>> direct;
  SmallVector<std::pair<size_t, Value>> reports;
  SmallVector<std::pair<Stored, Stored>, 0> movedCaches;
  for (auto [position, result] : llvm::enumerate(op.getOperands())) {
    Stored stored = tensors.lookup(result);
    if (auto cache = caches.find(position); cache != caches.end()) {
      requireSameDims(stored.dims, cache->second.dims);
      llvm::append_range(dims, stored.dims = cache->second.dims);
      // Another cache's buffer may be written before this is.
      bool isInPlace = stored.buffer == cache->second.buffer;
      if (!isInPlace && stored.buffer && stored.buffer.getDefiningOp<BaseOp>())
        stored = duplicate(stored);
      if (!isInPlace)
        movedCaches.emplace_back(stored, cache->second);
      continue;
    }
    std::optional<Shape> capacity = findCapacity(stored.element, stored.dims);
    if (!followFromShapes(stored.dims))
      reports.emplace_back(position, capacity ? Value() : read(result).buffer);
    if (!capacity) {
      for (Extent dim : stored.dims)
        dims.push_back(followFromShapes(dim) ? dim : -1);
      continue;
    }
    llvm::append_range(dims, *capacity);
    Stored output = stored;
    auto builder = OpBuilder::atBlockBegin(&host.front());
    output.buffer =
        BaseOp::create(builder, op.getLoc(), BaseKind::Output, position);
    // A result is computed straight into the caller's buffer where possible.
    auto alloc =
        stored.buffer ? stored.buffer.getDefiningOp<AllocOp>() : nullptr;
    if (alloc && !llvm::is_contained(llvm::make_first_range(direct), alloc))
      direct.emplace_back(alloc, output.buffer);
    else
      copy(stored, view(output));
  }
  for (auto &[from, to] : movedCaches)
    copy(from, view(to));
  for (auto [position, contents] : reports)
    ReportOp::create(
        b, position,
        b.materialize(tensors.lookup(op.getOperand(position)).dims), contents);
  for (auto [alloc, output] : direct) {
    alloc.replaceAllUsesWith(output);
    alloc.erase();
  }
  ShapesOp::create(b, b.materialize(dims), /*workspaceBytes=*/Value());
  ReturnOp::create(b);
  return success();
}

} // namespace mlir::nn::kernel
